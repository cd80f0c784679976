"""The lines and recipes that this jaxlock ships, and the names by which users ask for them."""

import re
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from jaxlock import platforms
from jaxlock._util.versions import release_of
from jaxlock.catalog.recipe import Shelf
from jaxlock.catalog.release import JaxRelease
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.evidence import Evidence
from jaxlock.record import Record

__all__ = ["TARGETS", "Catalog"]

TARGETS = ("cpu", "cuda11", "cuda12", "cuda13", "tpu")
RECIPES = "recipes"

_PACKAGE = Path(__file__).resolve().parents[1]
#: A wheel carries the data inside the package; an editable install uses the checkout.
DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]


@dataclass(frozen=True)
class Catalog:
    """The releases of JAX that jaxlock ships. No method uses the network or changes a file."""

    folder: Path = DATA / "lockfiles"

    @property
    def shelf(self) -> Shelf:
        return Shelf(self.folder / RECIPES)

    def lines(self) -> list[str]:
        """Return the lines, newest first."""
        return sorted((p.name for p in self.folder.glob("[0-9]*")), key=Version, reverse=True)

    def releases(self) -> list[str]:
        """Return the lines and the releases that have a recipe, newest first."""
        return self.lines_with(*self.shelf.releases())

    def lines_with(self, *releases: str | None) -> list[str]:
        """Return the lines with these releases in their places among them, newest first."""
        return sorted({*self.lines(), *filter(None, releases)}, key=Version, reverse=True)

    def line_before(self, version: str, target: str | None = None) -> str | None:
        """Return the newest line at or before a version of JAX, among those with the target."""
        return next((x for x in self._lines_for(target) if Version(x) <= release_of(version)), None)

    def line_after(self, version: str, target: str | None = None) -> str | None:
        """Return the oldest line at or after a version of JAX, among those with the target."""
        oldest_first = reversed(self._lines_for(target))
        return next((x for x in oldest_first if Version(x) >= release_of(version)), None)

    def _lines_for(self, target: str | None) -> list[str]:
        return [line for line in self.lines() if not target or target in self.targets(line)]

    def find(self, version: str) -> JaxRelease | None:
        """Return the release with exactly this version, if the catalog has it."""
        if not is_release(version):
            return None
        if (self.folder / version).is_dir():
            return JaxRelease(version, "line", self.folder / version)
        has_recipe = self.shelf.path_of(version).is_file()
        return JaxRelease(version, "recipe", self.shelf.folder) if has_recipe else None

    def release(self, name: str) -> JaxRelease:
        """Return the release that a user means by a name such as `0.4.35`, `0.6` or `current`."""
        if found := self.find(name):
            return found
        if reason := self.shelf.unavailable().get(name):
            raise self.cannot_be_installed(name, reason)
        line = pick_line(name, self.lines(), has_recipes=bool(self.shelf.releases()))
        return JaxRelease(line, "line", self.folder / line)

    def cannot_be_installed(self, version: str, reason: str) -> UsageError:
        """Return the error for such a release, with its neighbours as the way out."""
        newer = [x for x in self.releases() if Version(x) > Version(version)][-1:]
        older = [x for x in self.releases() if Version(x) < Version(version)][:1]
        tip = f"Take {' or '.join([*older, *newer])}. `jaxlock list --releases` shows them all."
        return UsageError(f"jax {version} cannot be installed. {reason}", tip)

    def line(self, name: str) -> str:
        """Return the version of JAX that a name stands for."""
        return self.release(name).version

    def targets(self, line: str) -> list[str]:
        release = self.find(line)
        return [target for target in TARGETS if release and release.has_target(target)]

    def outline(self, line: str, target: str = "cpu") -> Record:
        """Return a record to read versions from. Only a line's has the files of its wheels."""
        release = self.release(line)
        return release.outline(self.require_target(release.version, target))

    def record(self, line: str, target: str) -> Record:
        """Return the exact files of a line's target."""
        outline = self.outline(line, target)
        if self.release(line).kind != "line":
            message = f"jax {outline.line} is not a line, so jaxlock ships only its versions"
            raise UsageError(message, "jaxlock.any_release.ReleaseCatalog finds its files.")
        return outline

    def require_target(self, line: str, asked: str) -> str:
        """Return the target's full name, or raise if the line lacks it."""
        target, release = full_target(asked), self.release(line)
        if target in TARGETS and release.has_target(target):
            return target
        tip = "Choose one of those with --target."
        if elsewhere := self._lines_for(target) if target else []:
            tip = f"Add --line {elsewhere[0]}, the newest line with {target}."
        has, recipe = ", ".join(self.targets(release.version)), release.recipe
        why = f". {recipe.absent[target]}" if recipe and target in recipe.absent else ""
        raise UsageError(f"line {line} has no target {asked!r}; it has {has}{why}", tip)

    def evidence(self, line: str, target: str) -> Evidence:
        return self.release(line).evidence(target)

    def proven_like(self, line: str, target: str) -> str:
        """Return the line whose evidence best stands for this target's. A line's is its own.

        For a recipe it is the nearest older line with that target, or else the nearest newer one.
        """
        if target == "cpu" or self.release(line).kind == "line":
            return line
        return self.line_before(line, target) or self.line_after(line, target) or line

    def installed_mb(self, record: Record) -> int | None:
        """Return the measured size, if that line and target are known. A recipe's is a line's."""
        if record.target not in self.targets(record.line):
            return None
        evidence = self.evidence(self.proven_like(record.line, record.target), record.target)
        return evidence.measured(platforms.current()).installed_mb

    def defects(self, line: str, target: str) -> dict[str, str]:
        """Return the smoke tests that are known to fail with this JAX on this platform."""
        return release.defects(target, platforms.current()) if (release := self.find(line)) else {}

    def tool(self, name: str) -> Record:
        return Record.read(self.folder / "tools" / f"{name}.json")


def full_target(name: str) -> str:
    """Return a target's full name. `cuda` is CUDA 12, which covers the most GPUs and drivers."""
    return "cuda12" if name == "cuda" else name


def environment_name(target: str) -> str:
    """Return the name that a pixi manifest gives to a target's environment."""
    return "cuda" if target == "cuda12" else target


def is_release(name: str) -> bool:
    """Return whether a name has the form of a final release of JAX, and not that of a series."""
    return bool(re.fullmatch(r"\d{1,4}(\.(0|[1-9]\d{0,3})){2,3}", name, re.ASCII))


class NoSuchLine(UsageError):
    pass


class NotOnTheIndex(JaxlockError):
    """The index answers, and lacks a release that a recipe names."""


def pick_line(name: str, newest_first: list[str], has_recipes: bool = False) -> str:
    """`0.6.2` is that line, `0.6` the newest of its series, and `current` the newest of all."""
    for line in newest_first:
        if name in ("current", line) or ("." in name and line.startswith(name + ".")):
            return line
    tip = f"Choose `current` or one of {', '.join(newest_first)}."
    tip += " `jaxlock list --releases` shows the releases between them." if has_recipes else ""
    raise NoSuchLine(f"there is no line {name!r}", tip)
