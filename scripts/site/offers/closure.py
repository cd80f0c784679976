"""Checks a set of exact versions against their metadata and their wheels, as `pip check` would.

It chooses no version. Most offers are the lock with a few known pins, so this spares a run of uv.
"""

import functools
from collections.abc import Iterable, Mapping

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from jaxlock import platforms
from jaxlock.candidates.package_index import obstacle_in
from jaxlock.record import PlatformLock, normalise
from jaxlock.registry import releases
from jaxlock.registry.releases import ReleaseCache, System


class Obstacle(Exception):
    """Says why these versions do not install."""


class NoWheel(Obstacle):
    def __init__(self, name: str, version: str) -> None:
        super().__init__(f"{name} {version} has no wheel for this system")
        self.name = name


class Unpinned(Obstacle):
    """A package is needed that has no version among those given."""


_parsed = functools.cache(Requirement)


@functools.cache
def _allows(specifier: str, version: str) -> bool:
    return SpecifierSet(specifier).contains(version, prereleases=True)


class Checker:
    def __init__(self, index: ReleaseCache) -> None:
        self._index = index
        self._declared = functools.cache(self._read_declared)

    def closure(
        self, roots: Iterable[str], versions: Mapping[str, str], lock: PlatformLock, system: System
    ) -> dict[str, str]:
        """Return the versions of the roots and of all that they need. Raises Obstacle."""
        locked, recorded = lock.python_packages, {x.name: x.requires for x in lock.wheels}
        queue = [(name, "") for name in roots]
        seen = {*queue}
        for name, extra in queue:
            version = versions[name]
            if locked.get(name) == version and not extra:
                needs = [*map(_parsed, recorded.get(name, ()))]
            else:
                needs = self._declared(name, version, extra, system)
            for need in needs:
                other, wanted = normalise(need.name), str(need.specifier)
                if other not in versions:
                    raise Unpinned(f"{name} {version} needs {other}")
                if not _allows(wanted, versions[other]):
                    raise Obstacle(f"{name} {version} needs {other}{wanted}, not {versions[other]}")
                more = sorted({(other, each) for each in ("", *need.extras)} - seen)
                seen.update(more)
                queue += more
        return {name: versions[name] for name, _ in queue}

    def _read_declared(
        self, name: str, version: str, extra: str, system: System
    ) -> list[Requirement]:
        wheel = self._index.all_releases(name)[version].wheel_for(system)
        if not wheel:
            raise NoWheel(name, version)
        metadata = releases.metadata(wheel, self._index.sources)
        if problem := obstacle_in(metadata, system, {}):
            raise Obstacle(f"{name} {version} {problem}")
        values = platforms.marker_values(system.platform, f"{system.python}.0") | {"extra": extra}
        needs = releases.requirements(metadata)
        return [need for need in needs if not need.marker or need.marker.evaluate(values)]
