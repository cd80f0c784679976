"""Reads what a repository declares and imports, as far as a migration has to know it."""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from jaxlock import measured
from jaxlock.candidates import at_import
from jaxlock.catalog import Catalog
from jaxlock.errors import UsageError
from jaxlock.migrate.code import Code
from jaxlock.project.read import declared, imports, tree
from jaxlock.project.read.declared import shell
from jaxlock.project.requirements import read_requirements
from jaxlock.project.solve import pythons
from jaxlock.project.store.state import State
from jaxlock.record import normalise
from jaxlock.requirement import Requirement, named_by, parse

_PYTHON_VERSION = ".python-version"
_SCRIPT = re.compile(r"(?i)(docker|container)file.*|.*\.(dockerfile|def|sh)")


class Inventory:
    def __init__(self, code: Code, state: State | None) -> None:
        self.code, self.root, self.line = code, code.scope.root, Catalog().outline(code.to.line)
        top = [path for pattern in ("*", "requirements/*") for path in self.root.glob(pattern)]
        files = [*sorted(path for path in top if path.is_file()), *code.scope.files]
        self._own = [each for each, _ in code.results if not each.is_foreign]
        # The other code has no requirements, and scanning it again would be slow.
        installing = (x.path for x in self._own if x.scripts or "# /// script" in x.program)
        lists = (each.path for each in declared.candidates(self.root, files))
        self.paths = [*dict.fromkeys([*lists, *installing])]
        """The files that may have requirements."""
        survey = read_requirements(self.root, state, scope=self.paths).declared
        self.scripted = [x for path in code.scope.files for x in self._installed_by(path)]
        """What Dockerfiles and shell scripts install of JAX and of the measured libraries."""
        self.stated = [*dict.fromkeys([*survey.stated, *self._python_version(), *self.scripted])]
        """All that was written, with the options and with what no lock takes."""
        # A requirement that is only for an older Python stays as it is.
        settings = [*itertools.product(self.line.platforms, pythons.possible(self.line))]
        self.stated = [x for x in self.stated if any(x.applies(*each) for each in settings)]
        self.requirements = [each for each in self.stated if each.name and not each.left_out]
        """Those that a migration may have to move."""
        self._counting = {*survey.written, *(x for x in self.stated if x.location.is_command_line)}
        self.main = [x for x in self.requirements if x in self._counting and x.role == "required"]
        """Those that make up the project's environment."""

    def _python_version(self) -> Iterator[Requirement]:
        with contextlib.suppress(UsageError):
            text = tree.text(path) if (path := self.root / _PYTHON_VERSION).is_file() else ""
            if found := re.search(r"(?m)^(?:c?python[-@]?)?(3\.\d+)\b", text):
                line = text.count("\n", 0, found.start()) + 1
                pin = parse(f"python=={found[1]}.*", _PYTHON_VERSION, line)
                yield replace(pin, text=f"python {found[1]}")

    def _installed_by(self, path: Path) -> Iterator[Requirement]:
        if not _SCRIPT.fullmatch(path.name):
            return
        name, text = self.code.scope.name(path), ""
        with contextlib.suppress(UsageError):
            text = tree.text(path)
        commands = re.finditer(r"(?m)^(?:.*\\\r?\n)*.*", text) if "install" in text else ()
        for command in commands:
            script = re.sub(r"^\s*RUN\s+(--\S+\s+)*", "", command[0])
            for each in shell.installs(script, name, path.parent, self.root):
                is_ours = each.is_lines_own or measured.results(each.package, self.line.line)
                if each.file == name and each.name and is_ours and not each.left_out:
                    word = re.search(
                        rf"""install[^&;|]*?[\s"']{re.escape(each.text)}""", command[0]
                    )
                    start = command.start() + (word.end() if word else 0)
                    yield replace(each, role="optional", line=text.count("\n", 0, start) + 1)

    def of(self, package: str) -> list[Requirement]:
        """Return the requirements on a package, those of the project's environment first."""
        own = (each for each in self.requirements if each.name == package)
        return sorted(own, key=lambda x: (x not in self.main, not (x.specifier or x.address)))

    @functools.cached_property
    def packages(self) -> dict[str, Requirement]:
        """The requirement that counts most for each package. A constraint alone declares none."""
        names = (x.package for x in self.requirements if x.role in ("required", "optional"))
        return {name: self.of(name)[0] for name in dict.fromkeys(names) if name != "python"}

    def unnamed(self) -> dict[str, bool]:
        """Return the likely name of each bare URL, and whether the project's environment has it.

        A notebook often installs the repository that it lies in, which is no dependency.
        """
        own = {normalise(part) for each in self._own for part in each.name.split("/")[:2]}
        found: dict[str, bool] = {}
        for each in (x for x in self.stated if x.address and not x.name):
            if (name := named_by(each.address or "")) not in (*own, normalise(self.root.name)):
                is_main = each in self._counting and each.role == "required"
                found[name] = found.get(name, False) or is_main
        return found

    def is_declared(self, package: str) -> bool:
        return any(each.name == package for each in self.main)

    @functools.cached_property
    def imports(self) -> dict[str, str]:
        """Other people's modules that the code imports, each with a file that does.

        Where nothing is declared, only the files that name a guest are read, to save time.
        """
        guests = [name.replace("-", "_") for name in measured.others_on(self.line.line)]
        read = [x for x in self._own if self.packages or any(name in x.program for name in guests)]
        if not read:
            return {}
        own, found = imports.OwnModules(self.root, (x.name for x in self._own)), dict[str, str]()
        for document in read:
            for module in imports.imported(document.program):
                if module not in found and not own.has(module, document.name):
                    found[module] = document.name
        return found

    def importing_at_once(self, module: str) -> str | None:
        """Return a file that cannot be imported without this module. setup.py is the builder's."""
        naming = (x for x in self._own if module in x.program and x.path.name != "setup.py")
        for document in naming if module in self.imports else ():
            if module in {name.partition(".")[0] for name in at_import.names(document.program)}:
                return document.name
        return None
