"""Splits a notebook into its Python program and its shell commands."""

import itertools
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jaxlock.api import syntax
from jaxlock.errors import UsageError
from jaxlock.project.read.unread import Unread, names_jax
from jaxlock.requirement import Location, tidied

_MAGIC = re.compile(r"(\s*)(?:\w[\w, ]{0,200}= *)?[!%]")
_HELP = re.compile(r"(\s*)(?:\?.*|[\w.]+\?+\s*)$")
#: A magic that runs the Python after it, with its options.
_RUNS = re.compile(
    r"(\s*)((?:\w[\w, ]{0,200}= *)?"
    r"%%?(?:time|timeit|[lm]?prun|memit|debug|px|snakeviz|pyinstrument)"
    r"(?: +-[a-z] *\d+| +-[sfmlTD] +\S+| +--?[a-zA-Z][\w=-]*)* +)(?=[^\s#-])"
)
_PYTHON_CELLS = re.compile(r"%%(time|timeit|capture|prun|(write)?file .*\.py)\b")
_OTHER_CELLS = re.compile(
    r"(?i)%%(html|markdown|latex|svg|js|javascript|sql|bigquery|r|perl|ruby|(write)?file)(\s|$)"
)
_SHELL_CELLS = re.compile(r"%%(bash|sh|shell|system|sx|!|script .*sh)(\s|$)")
# IPython takes `pip install` for `%pip install`.
_INSTALL = re.compile(r"(\s*)(?:pip|conda|mamba|uv) +(?:-\w+ +)*(?:install|pip|add) ")
# It does the same for its other magics and aliases, in a cell of one line.
_AUTOMAGIC = re.compile(r"()(?:cat|cd|conda|cp|env|ls|mkdir|mv|pip|rm|rmdir|run) [^\n]*\s*")
_SYSTEM_CALL = re.compile(r"""(?:get_ipython\(\)|os)\.system\(\s*[fr]?(["'])(.*?)\1\s*\)""")


@dataclass
class Notebook:
    program: list[str] = field(default_factory=list)
    """The lines of all its Python cells, which share their names."""
    places: list[tuple[str, int]] = field(default_factory=list)
    """For each of those lines, its cell and its number there."""
    scripts: list[tuple[str, str]] = field(default_factory=list)
    """Each shell command or shell cell, after its cell."""
    unread: list[Unread] = field(default_factory=list)


class Cell(NamedTuple):
    python: list[str] | None
    """Its lines, with `pass` for IPython's own. Empty for another language, None for an error.

    Code keeps its columns. Where it has to lose its indentation, a form feed ends that.
    """
    scripts: list[str]


def read(text: str, file: str) -> Notebook:
    found = Notebook()
    sources = {number: "".join(strings) for number, strings in code_cells(text)}
    for number, source in sources.items():
        place, cell = str(Location(file, number)), split(source)
        found.scripts += ((place, script) for script in cell.scripts)
        if cell.python is None:
            found.unread.append(unread_cell(file, number, sources.values()))
        found.program += cell.python or ()
        found.places += ((place, line) for line in range(1, len(cell.python or ()) + 1))
    return found


def unread_cell(file: str, number: int, sources: Iterable[str]) -> Unread:
    """The cells share their names, so any of them shows that this one may use JAX."""
    return Unread(file, "it does not parse", cell=number, may_use_jax=any(map(names_jax, sources)))


def split(source: str) -> Cell:
    lines = re.split(r"\r\n|\r|\n", source)
    # Colab lets comments, such as a form's title, come before a cell magic.
    code = itertools.dropwhile(lambda line: line.lstrip()[:1] in ("", "#"), lines)
    first, _, rest = "\n".join(code).lstrip().partition("\n")
    is_doubtful = first.startswith("%%") and not _PYTHON_CELLS.match(first)
    if is_doubtful and (_SHELL_CELLS.match(first) or _OTHER_CELLS.match(first)):
        return Cell([], [rest] if _SHELL_CELLS.match(first) else [])
    scripts = [call[2] for call in _SYSTEM_CALL.finditer(source)]
    if parses(lines):
        return Cell(lines, scripts)
    lines, commands = _without_magics(lines, bool(_AUTOMAGIC.fullmatch(source.lstrip())))
    python = next(filter(parses, (lines, _dedented(lines))), None)
    if python is None and is_doubtful and not names_jax(source):
        return Cell([], [])
    return Cell(python, [*scripts, *commands])


def _dedented(lines: list[str]) -> list[str]:
    """Return them without the first one's indentation, as IPython runs them."""
    first = next((line for line in lines if line.strip()), "")
    if not (indent := first[: len(first) - len(first.lstrip(" "))]):
        return lines
    ended = indent[1:] + "\f"
    return [ended + line[len(indent) :] if line.startswith(indent) else line for line in lines]


def code_cells(text: str, decode: Callable[[str], Any] = json.loads) -> list[tuple[int, list[str]]]:
    """Return the number of each, and the strings that its source is stored as."""
    try:
        document = decode(text or "{}")
        in_sheets = (cell for sheet in document.get("worksheets", ()) for cell in sheet["cells"])
        cells = document.get("cells") or [*in_sheets]
        numbered = (pair for pair in enumerate(cells, 1) if pair[1]["cell_type"] == "code")
        sources = ((n, x.get("source", x.get("input", []))) for n, x in numbered)
        return [(n, [x] if isinstance(x, str) else x) for n, x in sources if "".join(x)]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise UsageError("it is not a notebook's JSON") from None
    except MemoryError:
        raise UsageError("there is not enough memory to read it") from None


def _without_magics(lines: list[str], is_automagic: bool) -> tuple[list[str], list[str]]:
    """Return the lines with `pass` for each of IPython's own, and the commands in those."""
    python, commands, continued = [], list[str](), False
    for written in lines:
        line = tidied(written)
        escaped = _MAGIC.match(line)
        magic = escaped or _INSTALL.match(line) or _HELP.match(line)
        magic = magic or (_AUTOMAGIC.match(line.lstrip()) if is_automagic else None)
        if continued:
            commands[-1] += f"\n{line}"
        elif magic and (code := _run_by_a_magic(written)):
            python.append(code)
            continue
        elif magic:
            command = line[escaped.end() :] if escaped else line
            commands.append(re.sub(r"^(!|(time|system|sx) +[!%]?)", "", command))
        python.append("" if continued else f"{magic[1]}pass" if magic else line)
        continued = bool(magic or continued) and line.endswith("\\")
    return python, commands


def _run_by_a_magic(line: str) -> str | None:
    """Return a line such as `%time f(x)` with only its Python, or None if it has none."""
    if not (found := _RUNS.match(line)):
        return None
    indent, magic, code = found[1], found[2], line[found.end() :]
    if code.startswith(("!", "%")) or _INSTALL.match(code):
        return None
    if re.match(r"(for|while|with|if)\b", code):  # which cannot follow a semicolon
        return "\f".rjust(len(magic)) + indent + code
    return indent + "0;".ljust(len(magic)) + code


def parses(lines: list[str]) -> bool:
    try:
        syntax.parse("\n".join(lines))
    except SyntaxError:
        return False
    return True
