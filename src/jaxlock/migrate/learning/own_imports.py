"""The trial that imports the user's own modules, and the libraries that those import later."""

import ast
import dataclasses
import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from jaxlock._util import files
from jaxlock._util.console import say, short
from jaxlock.api import syntax
from jaxlock.api.bindings import Import, bindings
from jaxlock.environment import Environment, isolation
from jaxlock.errors import JaxlockError
from jaxlock.migrate.code import Code
from jaxlock.migrate.documents import Document, Notebook
from jaxlock.migrate.learning import importer
from jaxlock.migrate.learning.installed import Installed
from jaxlock.migrate.report import Skipped
from jaxlock.project.read import side_code
from jaxlock.project.store.state import Project
from jaxlock.rewrite.line_index import PACKAGES
from jaxlock.trial import outcome
from jaxlock.trial.outcome import Outcome
from jaxlock.trial.result import Run
from jaxlock.trial.runner import Command, Trials

#: These are run by other tools, in environments of their own.
_OF_TOOLS = ("setup.py", "noxfile.py", "conf.py")
_RELATIVE = re.compile(r"(?m)^\s*from +(\.+)")


@dataclass(frozen=True)
class Entry:
    file: str
    folder: str
    """What goes first on Python's path, from the root."""
    module: str = ""
    is_imported: bool = False
    """Whether another file imports it, which shows that it is not only a script."""
    statement: str = ""
    """An import of a library inside a function or a notebook, to run in place of the file."""


class OwnImports:
    """What fails on the new line is imported on the old one too, and counts if it passes there."""

    def __init__(self, code: Code, old: Installed, timeout: float, scratch: Path) -> None:
        self.old, self._listed = old, scratch / "entries.json"
        words = [*isolation.without_network(), "python", importer.__file__, str(self._listed)]
        self._trials = Trials(Command(words, code.scope.root, timeout, needs_jax=False))
        self.entries = entries(code)
        self.not_judged: dict[Entry, Skipped] = {}
        self._counting: set[Entry] = set()

    def run(self, env: Environment, new: Project, contents: Mapping[Path, bytes]) -> Outcome:
        tried = [each for each in self.entries if each not in self.not_judged]
        say(f"Importing the project's modules on line {new.state.terms.line}")
        run, failed = self._imported(tried, env, new, contents)
        if unknown := [each for each in failed if each not in self._counting]:
            line = self.old.project.state.terms.line
            say(f"Importing those that fail on line {line}")
            before = self._imported(unknown, self.old.env, self.old.project, {})[1]
            for each in unknown:
                # After a migration both sides are the new line, and what it left must still count.
                is_skew = any(x.symbol for x in failed[each].failure.errors)
                if each not in before or (is_skew and line == new.state.terms.line):
                    self._counting.add(each)
                else:
                    why = short(str(before[each].failure), 200)
                    reason = f"it does not import on line {line} either ({why})"
                    self.not_judged[each] = Skipped(each.file, reason)
        failures = [part for each, part in failed.items() if each in self._counting]
        return Outcome(run, failures, (len(tried) - len(failed),))

    def _imported(
        self,
        chosen: Sequence[Entry],
        env: Environment,
        project: Project,
        contents: Mapping[Path, bytes],
    ) -> tuple[Run, dict[Entry, Run]]:
        """Return the run, and the part of it for each entry that fails."""
        files.write_text(self._listed, json.dumps([*map(dataclasses.asdict, chosen)]))
        run = self._trials.run(env, project.state.variables, contents)
        if run.status:
            raise JaxlockError(str(run.failure))
        parts = (pair for pair in outcome.sections(run) if pair[0].isdigit())
        return run, {chosen[int(at)]: dataclasses.replace(part, status=1) for at, part in parts}


def entries(code: Code) -> list[Entry]:
    """Return what is to be imported, with the files of one folder together."""
    every = (each for each, _ in code.results if not (each.is_foreign or each.is_new))
    documents = [each for each in every if not each.name.startswith(("../", "/"))]
    imported = {name for x in documents for name in side_code.imported(x.program, x.name)}
    own = {part.removesuffix(".py") for each in documents for part in each.name.split("/")}
    modules, later = list[Entry](), dict[str, Entry]()
    for document in documents:
        path = PurePosixPath(document.name)
        if path.name in _OF_TOOLS:
            continue
        folder, name = _module(code.scope.root, path, document.program)
        if path.suffix == ".py" and "." not in path.stem:
            modules.append(Entry(document.name, folder, name, name in imported))
        for statement in _later_imports(document, own):
            later.setdefault(statement, Entry(document.name, ".", statement=statement))
    return [*sorted(modules, key=lambda each: (each.folder, each.module)), *later.values()]


def _module(root: Path, path: PurePosixPath, program: str) -> tuple[str, str]:
    """Return the folder above a file's outermost package, and the file's name from there."""
    packages = [each for each in path.parents[:-1] if (root / each / "__init__.py").exists()]
    depth = max(map(len, _RELATIVE.findall(program)), default=0)
    packages += path.parents[:-1][len(packages) : depth]  # a package needs no __init__.py
    folder = min(packages, key=lambda each: len(each.parts), default=path).parent
    name = ".".join(path.relative_to(folder).with_suffix("").parts)
    return str(folder), name.removesuffix(".__init__")


def _later_imports(document: Document, own: set[str]) -> Iterator[str]:
    """Yield the imports of other people's packages that importing the file does not reach."""
    tree = syntax.parse(document.program)
    blocks = [x.body for x in ast.walk(tree) if isinstance(x, ast.FunctionDef)]
    blocks += [tree.body] if isinstance(document, Notebook) else []
    passed_over = {"", *own, *sys.stdlib_module_names, *PACKAGES}  # the scan judges PACKAGES
    for statement in (x for block in blocks for x in block if isinstance(x, Import)):
        if not {each.imported.partition(".")[0] for each in bindings(statement)} & passed_over:
            yield ast.unparse(statement)
