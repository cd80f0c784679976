"""What a repository's Python files and notebooks use of JAX, and what else they import."""

import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import api
from jaxlock.api.paths import is_peripheral
from jaxlock.errors import UsageError
from jaxlock.libraries import LIBRARIES
from jaxlock.project.read import notebook, python_floor, side_code, tree, well_known
from jaxlock.project.read.declared import script, shell
from jaxlock.project.read.version_hints import VersionHints
from jaxlock.requirement import Requirement

_IMPORT = re.compile(r"\n[ \t]*(?:from (\w+)[\w.]* import |import ([\w., ]+)(?=[\n#;]|$))")
_OF_JAX = {"jax", *(each.module for each in LIBRARIES if not each.numerical)}


@dataclass
class Part:
    """What some of a repository's files need."""

    uses: list[api.Use] = field(default_factory=list)
    hints: VersionHints = field(default_factory=VersionHints)
    imports: dict[str, str] = field(default_factory=dict)
    """The modules that are not the repository's or Python's, each with a file that imports it."""
    inline: list[Requirement] = field(default_factory=list)
    """What its notebooks install, and what its scripts' headers declare."""
    pythons: dict[int, Requirement] = field(default_factory=dict)
    """By minor version, a place that needs at least that Python."""


@dataclass
class Code:
    main: Part = field(default_factory=Part)
    side: Part = field(default_factory=Part)
    """Examples, demos, notebooks and experimental folders. They warn, and do not choose a line."""
    unread: list[str] = field(default_factory=list)
    only_side: bool = False
    """Whether nothing else uses JAX, so that those are in `main` after all."""

    @property
    def uses(self) -> list[api.Use]:
        return [*self.main.uses, *self.side.uses]

    @property
    def imports(self) -> dict[str, str]:
        return dict(sorted((self.side.imports | self.main.imports).items()))


@dataclass
class _File:
    source: str
    imports: list[str]
    cells: notebook.Notebook | None = None


def read(root: Path, paths: list[Path]) -> Code:
    code, files, own = Code(), dict[str, _File](), {root.name} - well_known.PACKAGES.keys()
    for path in (path for path in paths if path.suffix.lower() in (".py", ".ipynb")):
        name = path.relative_to(root).as_posix()
        own.update(name.removesuffix(path.suffix).split("/"))
        try:
            files[name] = _load(path, name)
        except UsageError as error:
            code.unread.append(f"{name} was not read: {error}")
    side = side_code.find({name: file.source for name, file in files.items()})
    core = (file for name, file in files.items() if name not in side and not is_peripheral(name))
    code.only_side = bool(side) and not any(_OF_JAX.intersection(file.imports) for file in core)
    ignored = own | sys.stdlib_module_names
    for name, file in files.items():
        part = code.side if name in side and not code.only_side else code.main
        try:
            code.unread += file.cells.unread if file.cells else ()
            _scan(name, file, part, root, ignored)
        except SyntaxError as error:
            code.unread.append(f"{name}:{error.lineno or 1} was not read: {error.msg}")
    return code


def _load(path: Path, name: str) -> _File:
    source, cells = tree.source(path), None
    if path.suffix.lower() == ".ipynb":
        cells = notebook.read(source, name)
        source = "\n".join(cells.program)
    imports = []
    for single, several in _IMPORT.findall("\n" + source):
        imports += [single] if single else re.findall(r"(?:^|,) *(\w+)", several)
    return _File(source, imports, cells)


def _scan(name: str, file: _File, part: Part, root: Path, ignored: Collection[str]) -> None:
    def place(line: int) -> tuple[str, int]:
        return file.cells.places[line - 1] if file.cells else (name, line)

    def placed(use: api.Use) -> api.Use:
        cell, line = place(use.line)
        return replace(use, file=cell, line=line) if file.cells else use

    for cell, commands in file.cells.scripts if file.cells else ():
        part.inline += shell.installs(commands, cell, (root / name).parent, root)
    header = None
    try:
        header = script.read(file.source, name)
        part.inline += header or ()
    except UsageError as error:
        part.inline.append(Requirement("# /// script", name).without(f"jaxlock {error}."))
    part.uses += map(placed, api.scan(file.source, api.load(), name))
    part.hints.read(file.source, name, placed)
    for minor, floor in python_floor.floors(file.source, name):
        cell, line = place(floor.line or 1)
        part.pythons.setdefault(minor, replace(floor, file=cell, line=line))
    # A header says all that its script needs.
    for module in (x for x in file.imports if header is None or x == "pkg_resources"):
        # setup.py is never run, and its tools are the builder's to supply.
        if module not in ignored and (module, name) != ("pkg_resources", "setup.py"):
            part.imports.setdefault(module, name)
