"""Splits a notebook into its Python program and its shell commands."""

import itertools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jaxlock.api import syntax
from jaxlock.errors import UsageError
from jaxlock.requirement import tidied

_MAGIC = re.compile(r"(\s*)(?:\w[\w, ]{0,200}= *)?[!%]")
_HELP = re.compile(r"(\s*)(?:\?.*|[\w.]+\?+\s*)$")
_PYTHON_CELLS = re.compile(r"%%(time|timeit|capture|prun|writefile .*\.py)\b")
_SHELL_CELLS = re.compile(r"%%(bash|sh|shell|system|sx|!|script .*sh)(\s|$)")
# IPython takes `pip install` for `%pip install`.
_INSTALL = re.compile(r"(\s*)(?:pip|conda|mamba|uv) +(?:-\w+ +)*(?:install|pip|add) ")
_SYSTEM_CALL = re.compile(r"""(?:get_ipython\(\)|os)\.system\(\s*[fr]?(["'])(.*?)\1\s*\)""")


@dataclass
class Notebook:
    program: list[str] = field(default_factory=list)
    """The lines of all its Python cells, which share their names."""
    places: list[tuple[str, int]] = field(default_factory=list)
    """For each of those lines, its cell and its number there."""
    scripts: list[tuple[str, str]] = field(default_factory=list)
    """Each shell command or shell cell, after its cell."""
    unread: list[str] = field(default_factory=list)


class Cell(NamedTuple):
    python: list[str] | None
    """Its lines, with `pass` for IPython's own. Empty for another language, None for an error."""
    scripts: list[str]


def read(text: str, file: str) -> Notebook:
    found = Notebook()
    for number, strings in code_cells(text):
        place, cell = f"{file}, cell {number}", split("".join(strings))
        found.scripts += ((place, script) for script in cell.scripts)
        if cell.python is None:
            found.unread.append(f"{place} was not read: it is not Python")
        found.program += cell.python or ()
        found.places += ((place, line) for line in range(1, len(cell.python or ()) + 1))
    return found


def split(source: str) -> Cell:
    lines = re.split(r"\r\n|\r|\n", source)
    # Colab lets comments, such as a form's title, come before a cell magic.
    code = itertools.dropwhile(lambda line: line.lstrip()[:1] in ("", "#"), lines)
    first, _, rest = "\n".join(code).lstrip().partition("\n")
    if first.startswith("%%") and not _PYTHON_CELLS.match(first):
        return Cell([], [rest] if _SHELL_CELLS.match(first) else [])
    scripts = [call[2] for call in _SYSTEM_CALL.finditer(source)]
    if parses(lines):
        return Cell(lines, scripts)
    lines, commands = _without_magics(lines)
    return Cell(lines if parses(lines) else None, [*scripts, *commands])


def code_cells(text: str, decode: Callable[[str], Any] = json.loads) -> list[tuple[int, list[str]]]:
    """Return the number of each, and the strings that its source is stored as."""
    try:
        document = decode(text)
        in_sheets = (cell for sheet in document.get("worksheets", ()) for cell in sheet["cells"])
        cells = document.get("cells") or [*in_sheets]
        numbered = (pair for pair in enumerate(cells, 1) if pair[1]["cell_type"] == "code")
        sources = ((n, x.get("source", x.get("input", []))) for n, x in numbered)
        return [(n, [x] if isinstance(x, str) else x) for n, x in sources if "".join(x)]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise UsageError("it is not a notebook's JSON") from None


def _without_magics(lines: list[str]) -> tuple[list[str], list[str]]:
    """Return the lines with `pass` for each of IPython's own, and the commands in those."""
    python, commands, continued = [], list[str](), False
    for line in map(tidied, lines):
        escaped = _MAGIC.match(line)
        magic = escaped or _INSTALL.match(line) or _HELP.match(line)
        if continued:
            commands[-1] += f"\n{line}"
        elif magic:
            command = line[escaped.end() :] if escaped else line
            commands.append(re.sub(r"^(!|(time|system|sx) +[!%]?)", "", command))
        python.append("" if continued else f"{magic[1]}pass" if magic else line)
        continued = bool(magic or continued) and line.endswith("\\")
    return python, commands


def parses(lines: list[str]) -> bool:
    try:
        syntax.parse("\n".join(lines))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
