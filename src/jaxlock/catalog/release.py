"""One release of JAX that jaxlock can install, whether it is a line, a recipe or a draft."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from jaxlock._util import sealed
from jaxlock.catalog.recipe import Recipe, Shelf
from jaxlock.evidence import Evidence
from jaxlock.record import PlatformLock, Record, Wheel


@dataclass(frozen=True)
class JaxRelease:
    version: str
    kind: Literal["line", "recipe", "draft"]
    """A line is shipped as exact files, and a recipe as versions only. A draft is a recipe that
    was made on this machine, for a release that is newer than jaxlock."""
    folder: Path
    """A line's own folder, or else the folder that has the recipe."""

    @property
    def recipe(self) -> Recipe | None:
        return None if self.kind == "line" else Shelf(self.folder).recipe(self.version)

    def has_target(self, target: str) -> bool:
        return (
            target in recipe.targets if (recipe := self.recipe) else self.path_of(target).is_file()
        )

    def path_of(self, target: str) -> Path:
        """Return the file that defines a target's packages."""
        if self.kind == "line":
            return self.folder / target / "record.json"
        return Shelf(self.folder).path_of(self.version)

    def outline(self, target: str = "cpu") -> Record:
        """Return a record to read versions from, with no network.

        Only a line's has the names and hashes of its wheels.
        """
        if not (recipe := self.recipe):
            return sealed.read_cached(Record, self.path_of(target))
        conda, own = Shelf(self.folder).conda(recipe), recipe.targets[target]

        def lock(platform: str) -> PlatformLock:
            pins = recipe.pins(target, platform).items()
            return PlatformLock(conda[platform], tuple(Wheel(n, v, "", "", 0) for n, v in pins))

        locks = {platform: lock(platform) for platform in own.platforms}
        return Record(self.version, target, recipe.request_for(target), locks, own.driver)

    def evidence(self, target: str) -> Evidence:
        if recipe := self.recipe:
            return recipe.evidence(target)
        return Evidence.read(self.folder / target / "evidence.json")

    def defects(self, target: str, platform: str) -> dict[str, str]:
        """Return the smoke tests that are known to fail, each with its error."""
        if recipe := self.recipe:
            return recipe.defects
        return self.evidence(target).measured(platform).defects if self.has_target(target) else {}
