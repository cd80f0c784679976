"""Puts a helper that several files need into one module, which each of them can import.

Where a file can import from depends on how it is run, which only its own imports and those of
other files show. So each file has some folders that are safe for it, and a helper goes to the
folder that serves the most files. A file that shares no folder with another defines it itself.
"""

import ast
import functools
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from jaxlock.api.edits import Edit
from jaxlock.migrate import documents
from jaxlock.migrate.documents import Document
from jaxlock.migrate.scope import Scope
from jaxlock.project.read import side_code, well_known
from jaxlock.rewrite.imports import Shared
from jaxlock.rewrite.line_index import LineIndex
from jaxlock.rewrite.rewriter import Rewritten
from jaxlock.rewrite.templates import Template

MODULE = "_jax_compat"
_HEADING = (
    '"""Stand-ins for what JAX and its libraries have removed. jaxlock migrate wrote them."""'
)
_BARE = [f"from {MODULE} import {{}}"]
#: For a file that may be run as a script, and may be imported as a part of a package.
_EITHER = ["if __package__:", f"    from .{MODULE} import {{}}", "else:", f"    {_BARE[0]}"]
#: A file with one of these may look for its modules in a place that the source does not show.
_ELSEWHERE = re.compile(r"sys\.path|site\.addsitedir")
_LEAVES_ITS_FOLDER = re.compile(r"chdir|%cd\b|colab|%%(writefile|file|python|script)")
_SIGNS_OF_A_TOP = (".git", "setup.py", "pyproject.toml", "requirements.txt")
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_NOT_OWN = {*sys.stdlib_module_names, *well_known.IN_A_LINE}

Homes = dict[Path, list[str]]
"""The folders that a file can import a module from, the best first, with the lines that do so."""


def share(
    scope: Scope,
    to: LineIndex,
    results: Sequence[tuple[Document, Rewritten]],
    known: dict[Path, Document],
) -> Mapping[Document, Shared]:
    """Return what each file is to import. The modules of helpers are added to `known`."""
    needing: dict[Template, list[Document]] = {}
    for document, result in results:
        for helper in dict.fromkeys(result.helpers if document.path.stem != MODULE else ()):
            needing.setdefault(helper, []).append(document)
    layout = _Layout(scope, {x: own.source.tree for x, own in results}, known)
    shared: dict[Document, dict[Template, Sequence[str]]] = {}
    folders, helpers = dict[Path, None](), dict[Template, None]()
    for helper, waiting in needing.items():
        while counts := Counter(x for each in waiting for x in layout.homes(each)):
            home, count = counts.most_common(1)[0]
            if count < 2 and home / f"{MODULE}.py" not in known:
                break
            for each in (x for x in waiting if home in layout.homes(x)):
                shared.setdefault(each, {})[helper] = layout.homes(each)[home]
            waiting = [each for each in waiting if home not in layout.homes(each)]
            folders[home] = helpers[helper] = None
    # One process may find any of these modules under the bare name, so each has every helper.
    for folder in folders:
        _write(scope, to, folder / f"{MODULE}.py", [*helpers], known)
    return shared


def _write(
    scope: Scope,
    to: LineIndex,
    path: Path,
    helpers: Sequence[Template],
    known: dict[Path, Document],
) -> None:
    """Create the module, or add to it the helpers that it lacks."""
    old = known[path].program if path in known else ""
    new = [x for x in helpers if not re.search(rf"(?m)^(def|class) {x.name}\b", old)]
    names = {to.module_of(name) for each in new for name in each.names} - {"builtins"}
    imports = [f"import {x}" for x in sorted(names) if not re.search(rf"(?m)^import {x}\s", old)]
    spell = functools.partial(re.compile(r"^builtins\.").sub, "")
    definitions = "".join(
        "\n\n" + "\n".join(x.definition(x.name, spell, "    ")) + "\n" for x in new
    )
    lines = "".join(f"{each}\n" for each in imports)
    if path not in known:
        text = f"{_HEADING}\n\n{lines}{definitions}"
        known[path] = documents.created(path, scope.name(path), text)
    elif new:
        first = re.compile(r"(?m)^import |\Z").search(old, len(_HEADING))
        start = first.start() if first else len(old)
        known[path].edits += Edit(start, start, lines), Edit(len(old), len(old), definitions)


class _Layout:
    def __init__(
        self, scope: Scope, trees: Mapping[Document, ast.Module], known: dict[Path, Document]
    ):
        self.scope, self.trees, self.every, self.known = scope, trees, [*trees], known
        self.homes = functools.cache(self._homes)
        self._imports = functools.cache(_imported_by)

    def _homes(self, document: Document) -> Homes:
        found: Homes = {}
        for folder, lines in self._candidates(document):
            if self._may_hold(folder):
                found.setdefault(folder, lines)
        return found

    def _may_hold(self, folder: Path) -> bool:
        """Whether the module may be written there, with no harm to a file of the user's own."""
        path = folder / f"{MODULE}.py"
        if ours := self.known.get(path):
            return ours.program.startswith(_HEADING) and not ours.obstacle
        is_free = not os.path.lexists(path) and not (folder / MODULE).exists()
        return is_free and self.scope.contains(path) and os.access(folder, os.W_OK)

    def _candidates(self, document: Document) -> Iterator[tuple[Path, list[str]]]:
        folder = document.path.parent
        if document.path.suffix != ".py":
            is_notebook = document.path.suffix.lower() == ".ipynb"
            if is_notebook and not _LEAVES_ITS_FOLDER.search(document.file.text):
                yield folder, _BARE
            return
        body = self.trees[document].body
        if not _ELSEWHERE.search(document.program):
            yield from self._already_imported(folder, body)
        if self._is_in_a_package(document, body):
            packages = [folder]
            while _is_package(packages[-1]) and _is_package(packages[-1].parent):
                packages.append(packages[-1].parent)
            for level, each in reversed([*enumerate(packages, 1)]):
                yield each, [f"from {'.' * level}{MODULE} import {{}}"]
        elif folder == self.scope.root and not _is_package(folder):
            yield folder, _BARE
        else:
            yield folder, _EITHER

    def _already_imported(
        self, folder: Path, body: list[ast.stmt]
    ) -> Iterator[tuple[Path, list[str]]]:
        """Yield the folders of the user's own packages and modules that a file always imports."""
        names = [x.name for each in body if isinstance(each, ast.Import) for x in each.names]
        names += [x.module or "" for x in body if isinstance(x, ast.ImportFrom) and not x.level]
        around = [x for x in (folder, *folder.parents) if x.is_relative_to(self.scope.root)]
        for top in dict.fromkeys(name.partition(".")[0] for name in names):
            if top in _NOT_OWN:
                continue
            for root in (*around, self.scope.root.parent, self.scope.root / "src"):
                if self._has_module(root / top, names):
                    yield root / top, [f"from {top}.{MODULE} import {{}}"]
                    break
                if root == folder and (root / f"{top}.py") in self.known:
                    yield root, _BARE
                    break

    def _has_module(self, folder: Path, names: list[str]) -> bool:
        """Whether a folder is the package that these imports name, and not only called the same."""
        inner = (x.split(".")[1] for x in names if x.startswith(f"{folder.name}."))
        files = (folder / "__init__.py", *(folder / f"{each}.py" for each in inner))
        return any(each in self.known for each in files)

    def _is_in_a_package(self, document: Document, body: list[ast.stmt]) -> bool:
        """Whether it is only ever imported, and then under its package's name."""
        path = document.path
        if path.stem == "__init__" or any(getattr(each, "level", 0) for each in body):
            return True
        if not _is_package(path.parent) or "__main__" in document.program:
            return False
        if any(path.stem in self._imports(x) for x in self.every if x.path.parent == path.parent):
            return False
        dotted = f".{path.parent.name}.{path.stem}"
        importers = (x for x in self.every if path.stem in x.program)
        is_imported = any(f".{y}".endswith(dotted) for x in importers for y in self._imports(x))
        return is_imported or all(map(_only_defines, body))


def _imported_by(document: Document) -> set[str]:
    return {*side_code.imported(document.program, document.path.as_posix().lstrip("/"))}


def _is_package(folder: Path) -> bool:
    is_top = any((folder / each).exists() for each in _SIGNS_OF_A_TOP)
    return (folder / "__init__.py").is_file() and folder.name.isidentifier() and not is_top


def _only_defines(statement: ast.stmt) -> bool:
    """Whether a statement does no work of its own, as a script's would."""
    is_plain = isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr)
    has_call = is_plain and any(isinstance(each, ast.Call) for each in ast.walk(statement))
    return isinstance(statement, _DEFINITIONS) or (is_plain and not has_call)
