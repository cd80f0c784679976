"""The lines and recipes that this jaxlock ships, and the names by which users ask for them."""

import re
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from jaxlock import platforms
from jaxlock._util import sealed
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.evidence import Evidence
from jaxlock.recipe import Recipe, Shelf
from jaxlock.record import PlatformLock, Record, Wheel

__all__ = ["TARGETS", "Catalog"]

TARGETS = ("cpu", "cuda11", "cuda12", "cuda13", "tpu")
RECIPES = "recipes"

_HERE = Path(__file__).resolve().parent
#: A wheel carries the data inside the package; an editable install uses the checkout.
DATA = _HERE / "data" if (_HERE / "data").is_dir() else _HERE.parents[1]


@dataclass(frozen=True)
class Catalog:
    folder: Path = DATA / "lockfiles"

    def lines(self) -> list[str]:
        """Newest first."""
        return sorted((p.name for p in self.folder.glob("[0-9]*")), key=Version, reverse=True)

    @property
    def shelf(self) -> Shelf:
        return Shelf(self.folder / RECIPES)

    def releases(self) -> list[str]:
        """Return the lines and the releases that have a recipe, newest first."""
        return sorted({*self.lines(), *self.shelf.releases()}, key=Version, reverse=True)

    def ships(self, name: str) -> bool:
        """Whether it is among `releases`, which is slow to list and sort."""
        places = self.folder / name, self.shelf.path_of(name)
        return is_release(name) and any(place.exists() for place in places)

    def lines_with(self, *releases: str | None) -> list[str]:
        """Return the lines with these releases in their places among them, newest first."""
        return sorted({*self.lines(), *filter(None, releases)}, key=Version, reverse=True)

    def line(self, name: str) -> str:
        """Return the line or recipe that a name stands for."""
        if self.ships(name):
            return name
        if reason := self.shelf.unavailable().get(name):
            raise UsageError(f"jax {name} cannot be had. {reason}", self.nearest_tip(name))
        return pick_line(name, self.lines(), has_recipes=bool(self.shelf.releases()))

    def nearest_tip(self, release: str) -> str:
        newer = [x for x in self.releases() if Version(x) > Version(release)][-1:]
        older = [x for x in self.releases() if Version(x) < Version(release)][:1]
        return f"Take {' or '.join([*older, *newer])}. `jaxlock list --releases` shows them all."

    def shelf_with(self, release: str) -> Shelf | None:
        """Return the folder that has a release's recipe. A line has none."""
        is_recipe = is_release(release) and self.shelf.path_of(release).is_file()
        return self.shelf if is_recipe and not (self.folder / release).is_dir() else None

    def recipe(self, release: str) -> Recipe | None:
        shelf = self.shelf_with(release)
        return shelf.recipe(release) if shelf else None

    def targets(self, line: str) -> list[str]:
        if recipe := self.recipe(line):
            return [target for target in TARGETS if target in recipe.targets]
        return [t for t in TARGETS if (self.folder / line / t / "record.json").is_file()]

    def record(self, line: str, target: str) -> Record:
        line = self.line(line)
        target = self.require_target(line, target)
        if self.recipe(line):
            tip = "jaxlock.any_release.ReleaseCatalog makes its records."
            raise UsageError(f"jax {line} has a recipe, and so no record that we ship", tip)
        return sealed.read_cached(Record, self.folder / line / target / "record.json")

    def outline(self, line: str, target: str = "cpu") -> Record:
        """Return a record to read versions from, with no network. A recipe's lacks the files."""
        line = self.line(line)
        if not (shelf := self.shelf_with(line)):
            return self.record(line, target)
        recipe, target = shelf.recipe(line), self.require_target(line, target)
        conda, own = shelf.conda(recipe), recipe.targets[target]

        def lock(platform: str) -> PlatformLock:
            pins = recipe.pins(target, platform).items()
            return PlatformLock(conda[platform], tuple(Wheel(n, v, "", "", 0) for n, v in pins))

        locks = {platform: lock(platform) for platform in own.platforms}
        return Record(line, target, recipe.request_for(target), locks, own.driver)

    def require_target(self, line: str, asked: str) -> str:
        """Return the target's full name, if the line has it."""
        target = full_target(asked)
        if target not in self.targets(line):
            elsewhere = [other for other in self.lines() if target in self.targets(other)]
            tip = "Choose one of those with --target."
            if elsewhere:
                tip = f"Add --line {elsewhere[0]}, the newest line with {target}."
            has = ", ".join(self.targets(line))
            recipe = self.recipe(line)
            why = f". {recipe.absent[target]}" if recipe and target in recipe.absent else ""
            raise UsageError(f"line {line} has no target {asked!r}; it has {has}{why}", tip)
        return target

    def evidence(self, line: str, target: str) -> Evidence:
        if recipe := self.recipe(line):
            return recipe.evidence(target)
        return Evidence.read(self.folder / line / target / "evidence.json")

    def proven_like(self, line: str, target: str) -> str:
        """Return the line whose evidence best stands for this target's. A line's is its own.

        For a recipe it is the nearest older line with that target, or else the nearest newer one.
        """
        if not self.recipe(line) or target == "cpu":
            return line
        having = [each for each in self.lines() if target in self.targets(each)]
        older = (each for each in having if Version(each) < Version(line))
        return next(older, having[-1] if having else line)

    def installed_mb(self, record: Record) -> int | None:
        """The measured size, if we ship that line and target. A recipe's is a nearby line's."""
        if record.target not in self.targets(record.line):
            return None
        evidence = self.evidence(self.proven_like(record.line, record.target), record.target)
        return evidence.measured(platforms.current()).installed_mb

    def defects(self, line: str, target: str) -> dict[str, str]:
        """The smoke tests that are known to fail with this JAX, if we ship a line for it."""
        if recipe := self.recipe(line):
            return recipe.defects
        if target not in self.targets(line):
            return {}
        return self.evidence(line, target).measured(platforms.current()).defects

    def tool(self, name: str) -> Record:
        return Record.read(self.folder / "tools" / f"{name}.json")


def full_target(name: str) -> str:
    """`cuda` is CUDA 12, which covers the most GPUs and drivers."""
    return "cuda12" if name == "cuda" else name


def environment_name(target: str) -> str:
    """As pixi manifests name it."""
    return "cuda" if target == "cuda12" else target


def is_release(name: str) -> bool:
    """Whether it has the form of a final release of JAX, and not that of a series."""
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
