"""What a repository's Python files and notebooks use of JAX, and what else they import."""

import ast
import json
import re
import sys
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import api
from jaxlock.errors import UsageError
from jaxlock.project.read import tree, well_known
from jaxlock.project.read.version_hints import VersionHints

_IMPORT = re.compile(r"\n[ \t]*(?:from (\w+)[\w.]* import |import ([\w., ]+)(?=[\n#;]|$))")
_PIP = re.compile(r"\s*[!%]\s*(?:python3? -m |uv )?pip3? +(?:-q +)?install +(.*)")
_MAGIC = re.compile(r"(\s*)(?:[\w, ]+= *)?[!%]")
_PYTHON_CELLS = re.compile(r"%%(time|timeit|capture|prun|writefile .*\.py)\b")


@dataclass
class Code:
    uses: list[api.Use] = field(default_factory=list)
    imports: dict[str, str] = field(default_factory=dict)
    """The modules that are not the repository's or Python's, each with a file that imports it."""
    installs: list[tuple[str, str]] = field(default_factory=list)
    """The arguments of each `pip install` in a notebook, with its place."""
    unread: list[str] = field(default_factory=list)
    hints: VersionHints = field(default_factory=VersionHints)


def read(root: Path, paths: list[Path]) -> Code:
    code, index, own = Code(), api.load(), {root.name} - well_known.PACKAGES.keys()
    for path in paths:
        kind = path.suffix.lower()
        if kind not in (".py", ".ipynb"):
            continue
        file = path.relative_to(root).as_posix()
        own.update(file.removesuffix(path.suffix).split("/"))
        try:
            source = tree.source(path)
            if kind == ".py":
                code.uses += api.scan(source, index, file)
                code.hints.read(source, file)
            else:
                source = _notebook(source, file, code)
        except SyntaxError as error:
            code.unread.append(f"{file}:{error.lineno or 1} was not read: {error.msg}")
            continue
        except UsageError as error:
            code.unread.append(f"{file} was not read: {error}")
            continue
        for single, several in _IMPORT.findall("\n" + source):
            for module in [single] if single else re.findall(r"(?:^|,) *(\w+)", several):
                code.imports.setdefault(module, file)
    foreign = code.imports.keys() - own - sys.stdlib_module_names
    code.imports = {module: code.imports[module] for module in sorted(foreign)}
    return code


def _notebook(text: str, file: str, code: Code) -> str:
    """Scan the cells as one program, since they share their names, and return that program."""
    try:
        document = json.loads(text)
        in_sheets = (cell for sheet in document.get("worksheets", ()) for cell in sheet["cells"])
        cells = document.get("cells") or [*in_sheets]
        numbered = (pair for pair in enumerate(cells, 1) if pair[1]["cell_type"] == "code")
        sources = [(n, "".join(x.get("source", x.get("input", "")))) for n, x in numbered]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise UsageError("it is not a notebook's JSON") from None
    program: list[str] = []
    places: list[tuple[str, int]] = []
    for number, source in sources:
        place, lines = f"{file}, cell {number}", source.replace("\r\n", "\n").split("\n")
        code.installs += ((place, found[1]) for found in map(_PIP.match, lines) if found)
        if source.lstrip().startswith("%%") and not _PYTHON_CELLS.match(source.lstrip()):
            continue
        if not _parses(lines) and not _parses(lines := _without_magics(lines)):
            code.unread.append(f"{place} was not read: it is not Python")
            continue
        program += lines
        places += ((place, line) for line in range(1, len(lines) + 1))

    def placed(use: api.Use) -> api.Use:
        place, lineno = places[use.line - 1]
        return replace(use, file=place, line=lineno)

    whole = "\n".join(program)
    code.uses += map(placed, api.scan(whole, api.load(), file))
    code.hints.read(whole, file, placed)
    return whole


def _without_magics(lines: list[str]) -> list[str]:
    found, continued = [], False
    for line in lines:
        magic = _MAGIC.match(line) or re.match(r"(\s*)(?:\?.*|[\w.]+\?+\s*)$", line)
        found.append("" if continued else f"{magic[1]}pass" if magic else line)
        continued = bool(magic or continued) and line.endswith("\\")
    return found


def _parses(lines: list[str]) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse("\n".join(lines))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
