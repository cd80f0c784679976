"""Any release of JAX as a line: its recipe becomes a record, and a new release gets a recipe.

This module is quick to import. What needs the network is loaded when a recipe is first used.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from jaxlock._util import cache
from jaxlock.catalog import Catalog, NoSuchLine, is_release
from jaxlock.faults import notices
from jaxlock.recipe import Shelf
from jaxlock.record import Record

if TYPE_CHECKING:
    from jaxlock.registry.sources import Sources

__all__ = ["ReleaseCatalog"]

#: In the cache. It has the locks that were made from recipes, and a folder for each draft.
IN_CACHE = "recipes"


def _users_sources() -> "Sources":
    from jaxlock.registry.sources import configured

    return configured()


@dataclass(frozen=True)
class ReleaseCatalog(Catalog):
    """A catalog in which `line` and `record` take every release that can be installed."""

    sources: Callable[[], "Sources"] = _users_sources
    """Called only when a recipe needs the index."""

    @staticmethod
    def using(sources: "Sources") -> "ReleaseCatalog":
        return ReleaseCatalog(sources=lambda: sources)

    def line(self, name: str) -> str:
        """Return the release that a name stands for. One newer than jaxlock is drafted first."""
        try:
            return super().line(name)
        except NoSuchLine as unknown:
            if not is_release(name):
                raise
            if not self.is_draft(name):
                from jaxlock.any_release import drafting

                drafting.draft(name, self, self.sources(), _drafts(name).folder, unknown)
            return name

    def knows(self, release: str) -> bool:
        """Whether it has a line, a recipe or a draft already."""
        return self.ships(release) or self.is_draft(release)

    def is_draft(self, release: str) -> bool:
        return is_release(release) and not self.ships(release) and bool(_drafts(release).releases())

    def shelf_with(self, release: str) -> Shelf | None:
        return _drafts(release) if self.is_draft(release) else super().shelf_with(release)

    def record(self, line: str, target: str, only: str | None = None) -> Record:
        """With `only`, a recipe is locked for just that platform, which is quicker."""
        if not self.recipe(line := self.line(line)):
            return super().record(line, target)
        from jaxlock.any_release import locking

        outline, recipe = self.outline(line, target), self.recipe(line)
        assert recipe
        return locking.record(recipe, outline, self.sources, cache.cache_dir() / IN_CACHE, only)

    def caveats(self, line: str, target: str | None = None) -> list[str]:
        """Return what a user must know of a release that is not a line."""
        if not (recipe := self.recipe(line)):
            return []
        proven = " and ".join(recipe.proofs)
        if self.is_draft(line):
            notes = [
                f"jax {line} is newer than this jaxlock, and is not curated: its recipe was "
                f"drafted here. The smoke tests ran only on the CPU, on {proven}."
            ]
        else:
            notes = [f"jax {line} comes from a recipe. Only the CPU on {proven} is proven."]
        if target not in (None, "cpu"):
            notes[0] += f" Test {target} with `jaxlock smoke`."
        notes += notices.unmeasured({"jax": line})
        failing = [f"{test}: {error}" for test, error in recipe.defects.items()]
        notes += (f"With jax {line}, this smoke test fails: {each}" for each in failing[:3])
        if failing[3:]:
            notes.append(f"So do {len(failing) - 3} more, which `jaxlock smoke` shows.")
        return notes


def _drafts(release: str) -> Shelf:
    return Shelf(cache.cache_dir() / IN_CACHE / f"draft-{release}")
