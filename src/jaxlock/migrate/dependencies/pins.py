"""Finds the pins in a user's files that rule out the new line, and edits them."""

import bisect
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxlock import measured
from jaxlock._util.versions import release_of
from jaxlock.api.edits import Edit, line_starts
from jaxlock.catalog import Catalog
from jaxlock.errors import UsageError
from jaxlock.libraries import IN_LINES
from jaxlock.migrate.code import Code
from jaxlock.migrate.documents import Document
from jaxlock.migrate.report import Pin
from jaxlock.project.read import declared
from jaxlock.project.requirements import read_requirements
from jaxlock.project.save import pins
from jaxlock.project.solve import pythons
from jaxlock.project.store.state import State
from jaxlock.requirement import Location, Requirement

_OF_JAX = re.compile(r"jax|jaxlib|jax-cuda1[23]-(plugin|pjrt)")
_OLD_EXTRA = re.compile(r"\bcuda1[12]?[-_](pip|cudnn\d+)\b|\bcuda11([-_]local)?\b")


def in_scope(code: Code, state: State | None) -> list[Requirement]:
    """Return the requirements that a migration may have to move."""
    root = code.scope.root
    top = [path for pattern in ("*", "requirements/*") for path in root.glob(pattern)]
    lists = declared.candidates(root, [*sorted(filter(Path.is_file, top)), *code.scope.files])
    # The other code has no requirements, and scanning it again would be slow.
    own = (each for each, _ in code.results if not each.is_foreign)
    installing = (x.path for x in own if x.scripts or "# /// script" in x.program)
    paths = [*dict.fromkeys([*(each.path for each in lists), *installing])]
    found = read_requirements(root, state, scope=paths).declared.stated
    # A requirement that is only for an older Python stays as it is.
    line = Catalog().outline(code.to.line)
    settings = [*itertools.product(line.platforms, pythons.possible(line))]
    named = (each for each in dict.fromkeys(found) if each.name and not each.left_out)
    return [each for each in named if any(each.applies(*setting) for setting in settings)]


def on_python(requirements: Sequence[Requirement], line: str) -> Iterator[str]:
    """Yield a note on each requirement that allows none of the line's versions of Python."""
    possible = sorted(pythons.possible(Catalog().outline(line)), key=Version)
    for each in (each for each in requirements if each.name == "python"):
        if not any(pythons.suits(each, python) for python in possible):
            listed = ", ".join(possible)
            yield f"Edit `{each.text}` ({each.place}): line {line} supports Python {listed}."


def _working(package: str, line: str) -> list[str]:
    """Return the releases that are known to work on a line, oldest first."""
    if Catalog().release(line).recipe:  # it has no table, only the versions that were tested
        own = "jaxlib" if _OF_JAX.fullmatch(package) and package != "jax" else package
        known = Catalog().outline(line).first.versions
        return [known[own]] if own in known and own in ("jax", "jaxlib", *IN_LINES) else []
    if _OF_JAX.fullmatch(package):
        return [line]
    return found.working if (found := measured.locked(package, line)) else []


def known_versions(requirements: Sequence[Requirement], line: str) -> dict[str, str]:
    """Return the nearest working release of JAX and its libraries, where a pin rules all out."""
    versions = {}
    for each in (each for each in requirements if each.specifier and not each.address):
        if (working := _working(each.package, line)) and not any(map(each.allows, working)):
            highest = max(release_of(x.version) for x in SpecifierSet(each.specifier))
            versions[each.package] = next(
                (x for x in working if Version(x) >= highest), working[-1]
            )
    return versions


def _moved(each: Requirement, version: str) -> str:
    """Return a requirement's text for this version, without the extras that JAX has dropped."""
    text = pins.move(each.text, version)
    if each.name == "jax" and text != each.text and Version(version) >= Version("0.4.26"):
        return _OLD_EXTRA.sub("cuda12", text)
    return text


class Pins:
    """The edits that move the user's pins. `move_to` may be called again with other versions."""

    def __init__(self, code: Code, requirements: Sequence[Requirement]) -> None:
        self.code, self.requirements = code, requirements
        self.versions: dict[str, str] = {}
        self.report: list[Pin] = []
        self._made: list[tuple[Document, Edit]] = []

    def move_to(self, versions: Mapping[str, str]) -> None:
        for document, edit in self._made:
            document.edits.remove(edit)
        self.versions, self.report, self._made = self.versions | dict(versions), [], []
        for each in self.requirements:
            version = self.versions.get(each.package)
            if version and not any(map(each.allows, [version, *self._also_fine(each)])):
                text = _moved(each, version)
                can_edit = text != each.text and "--hash" not in text
                edited = can_edit and (each.location.is_command_line or self._edit(each, text))
                shown = text if can_edit else f"{each.name}=={version}"
                self.report.append(Pin(each.file, each.line, each.text, shown, edited))
        self.report = [*dict.fromkeys(self.report)]

    def _also_fine(self, each: Requirement) -> list[str]:
        """Return the versions at which an optional pin may stay."""
        return _working(each.package, self.code.to.line) if each.role == "optional" else []

    def _edit(self, each: Requirement, text: str) -> bool:
        try:
            path = self.code.scope.root / each.location.path
            document = self.code.document(path.resolve())
        except (UsageError, OSError):
            return False
        if document.obstacle:
            return False
        edits = [*_edits(document, each, text)]
        for edit in (edit for edit in edits if (document, edit) not in self._made):
            document.edits.append(edit)
            self._made.append((document, edit))
        return bool(edits)

    def moved_on_the_command_line(self) -> dict[str, str]:
        """Return the new text of each moved requirement of `jaxlock add`, by its old text."""
        return {x.before: x.after for x in self.report if Location.parse(x.file).is_command_line}


def _edits(document: Document, each: Requirement, text: str) -> Iterator[Edit]:
    """Yield an edit for each occurrence of a requirement, except in comments."""
    pattern = rf"(?<![\w.-])()({re.escape(each.text)})(?![\w.*])"
    name = pins.NAME.match(each.text)
    # Poetry, Pipenv and pixi have the name as a key, and the version as its value.
    is_toml = document.name.lower().endswith((".toml", "pipfile"))
    if name and name[3] and is_toml and each.text not in document.program:
        key, value = re.escape(each.text.split()[0]), re.escape(each.text[name.end() :])
        pattern = rf"""(?m)^[ \t]*["']?{key}["']?[ \t]*=([^\n#]*?["'])({value})["']"""
        text = text[name.end() :]
    for part in document.parts:
        starts = line_starts(part.text)
        own_line = starts[each.line - 1] if each.line and each.line <= len(starts) else None
        for found in re.finditer(pattern, part.text):
            start = starts[bisect.bisect(starts, found.start(2)) - 1]
            is_comment = start != own_line and "#" in part.text[start : found.start(2)]
            if found[2] != text and not is_comment:
                yield Edit(part.start + found.start(2), part.start + found.end(2), text)
