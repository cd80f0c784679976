"""A package's releases on the index, judged for one JAX by their metadata and their source."""

import contextlib
import datetime
import functools
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from email.message import Message

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from jaxlock import api, platforms
from jaxlock.api import release_sets
from jaxlock.candidates import scanned
from jaxlock.candidates.faults import Fault
from jaxlock.libraries import LIBRARIES
from jaxlock.record import normalise
from jaxlock.registry import releases
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.releases import Release, System
from jaxlock.registry.sources import Sources
from jaxlock.requirement import Requirement, parse
from jaxlock.resolve.messages import Conflict

_BUILT_ON_JAX = ("jax", *(x.module.replace("_", "-") for x in LIBRARIES if not x.numerical))
_LARGEST_SCANNED_MB = 60
_METADATA_BATCH = 8
#: The authors of a release may have tested it with a JAX as old as this.
_TESTING_LAG = datetime.timedelta(days=120)


@dataclass(frozen=True)
class Candidate:
    release: Release
    obstacle: str | None = None
    """What its metadata asks that the pins do not give. Its source is then not read."""
    faults: list[Fault] = field(default_factory=list)
    """Its uses that fail on any release of JAX."""
    failing: list[Fault] = field(default_factory=list)
    """Those of them that fail on the pinned JAX."""


class PackageIndex(releases.ReleaseCache):
    """The user's index, with each answer kept for the length of a command."""

    def __init__(self, sources: Sources) -> None:
        super().__init__(sources)
        self.faults = functools.cache(self._faults)
        self.built: dict[tuple[str, str, str], bool] = {}
        """Whether a source release builds, by name, version and Python."""

    def matching(self, requirement: Requirement) -> list[Release]:
        """Return allowed releases, newest first. Yanked and pre-releases are a last resort."""
        every = self.all_releases(requirement.package)
        allowed = [every[version] for version in SpecifierSet(requirement.specifier).filter(every)]
        return ([r for r in allowed if not r.is_yanked] or allowed)[::-1]

    def is_pure(self, name: str) -> bool:
        """Whether it may be built, and no release has a compiled wheel, so it needs no compiler."""
        wheels = (link for release in self.all_releases(name).values() for link in release.wheels)
        return self.sources.may_build(name) and all(x.filename.endswith("-any.whl") for x in wheels)

    def may_build(self, name: str, release: Release) -> bool:
        """Whether its source needs no compiler, or else everybody on Python 3 had to build it."""
        compiled = any(re.search(r"-(cp3|py3)", link.filename) for link in release.wheels)
        allowed = bool(release.source) and self.sources.may_build(name)
        return allowed and (not compiled or self.is_pure(name))

    def installable(self, requirement: Requirement, system: System) -> list[Release]:
        """Return the matching releases that install. One that may need a compiler comes last."""
        name, allowed = requirement.package, self.matching(requirement)
        pure = self.is_pure(name)
        usable = [r for r in allowed if r.wheel_for(system) or (pure and r.source)]
        return usable or [r for r in allowed[:1] if self.may_build(name, r)]

    def needing_source(
        self, conflict: Conflict, cutoff: datetime.date | str | None, known: Collection[str]
    ) -> list[str]:
        """Return the packages, other than the known, whose source would cure a lack of wheels."""
        names = set(conflict.must_build)
        for name, specifier in conflict.without_wheels.items():
            allowed = self.matching(parse(name + specifier, ""))
            newest = next((release for release in allowed if release.is_within(cutoff)), None)
            if allowed and (self.is_pure(name) or (newest and self.may_build(name, newest))):
                names.add(name)
        return sorted(filter(self.sources.may_build, names - {*known}))

    def obstacle(
        self, release: Release, system: System | None, pins: Mapping[str, str]
    ) -> str | None:
        wheel = release.wheel_for(system) if system else next(iter(release.wheels), None)
        return obstacle_in(releases.metadata(wheel, self.sources), system, pins) if wheel else None

    def walk(
        self,
        name: str,
        ordered: list[Release],
        system: System | None,
        pins: Mapping[str, str],
        *,
        most_read: int,
        always_read: bool = True,
    ) -> Iterator[Candidate]:
        """Judge releases in order, until `most_read` of them have had no obstacle.

        Files are fetched only as far as the caller reads. Without `always_read`, a release whose
        metadata shows no use of JAX is taken to have no fault.
        """
        for start in range(0, len(ordered), _METADATA_BATCH):
            batch = ordered[start : start + _METADATA_BATCH]
            obstacles = in_parallel(lambda release: self.obstacle(release, system, pins), batch)
            for release, obstacle in zip(batch, obstacles, strict=True):
                read = not obstacle and (always_read or self.uses_jax(name, release))
                faults = self.faults(name, release) if read else []
                failing = [fault for fault in faults if fault.fails_on(pins["jax"])]
                yield Candidate(release, obstacle, faults, failing)
                if not obstacle and not (most_read := most_read - 1):
                    return

    def uses_jax(self, name: str, release: Release) -> bool:
        """Whether its name or its requirements show that it is built on JAX."""
        if "jax" in name or not release.wheels:
            return "jax" in name
        needs = releases.requirements(releases.metadata(release.wheels[0], self.sources))
        usual = (r for r in needs if "extra" not in str(r.marker) or "jax" in str(r.marker))
        return any(word in need.name for need in usual for word in _BUILT_ON_JAX)

    def _faults(self, name: str, release: Release) -> list[Fault]:
        """Scan a release. A use that already failed on the JAX of its own day is dead code."""
        link = min(release.wheels or release.links, key=lambda link: link.size or 0)
        archive = releases.locked(name, release.version, link, self.sources)
        if archive.size > _LARGEST_SCANNED_MB * 2**20:
            why = f"it is larger than {_LARGEST_SCANNED_MB} MB, the most that jaxlock scans"
            return [Fault.not_read(archive.filename, why, f"{name} {release.version}")]
        tested = self._tested_with(release)
        faults = scanned.faults_of(archive, self.sources)
        return [
            x for x in faults if x.unread or not tested or release_sets.without(tested, x.failing)
        ]

    def _tested_with(self, release: Release) -> int:
        """Return the releases of JAX of its time or, with no date, all that its metadata allows."""
        if day := release.uploaded:
            return api.load().where(lambda jax: str(day - _TESTING_LAG) <= jax.date <= str(day))
        stated = (releases.metadata(wheel, self.sources) for wheel in release.wheels[:1])
        needs = (need for each in stated for need in releases.requirements(each))
        bounds = [need.specifier for need in needs if need.name == "jax" and not need.marker]
        return api.load().where(lambda jax: all(jax.version in each for each in bounds))


def obstacle_in(metadata: Message, system: System | None, pins: Mapping[str, str]) -> str | None:
    """Return what a package's metadata asks that these versions do not give."""
    with contextlib.suppress(InvalidSpecifier):
        pythons = SpecifierSet(metadata.get("Requires-Python", ""))
        if system and f"{system.python}.99" not in pythons:
            return f"needs Python {pythons}"
    system = system or System("3.11", "linux-64")
    values = platforms.marker_values(system.platform, f"{system.python}.0") | {"extra": ""}
    for need in releases.requirements(metadata):
        have = pins.get(normalise(need.name))
        applies = have and (not need.marker or need.marker.evaluate(values))
        if have and applies and not need.specifier.contains(have, prereleases=True):
            return f"needs {need.name}{need.specifier}, not {have}"
    return None
