"""A dependency's releases, judged for a JAX by their metadata and by their source."""

import contextlib
import datetime
import functools
import re
import tarfile
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from jaxlock import api, platforms, store
from jaxlock.diagnosis.libraries import TESTS, on_the_side
from jaxlock.project.wanted import Wanted
from jaxlock.record import normalise
from jaxlock.registry import releases
from jaxlock.registry.fetch import fetch, in_parallel
from jaxlock.registry.releases import Release, System
from jaxlock.registry.sources import Sources

_BUILDS_ON_JAX = re.compile(r"jax|flax|haiku|optax|chex|equinox|tensorflow-probability")
_LARGEST = 60 << 20


@dataclass(frozen=True)
class Fault:
    """A use of JAX that fails on some releases."""

    symbol: str
    file: str
    line: int | None
    failing: int
    at_import: bool = True
    package: str | None = None
    """A dependency with its version, or None for the repository's own code."""
    lacking: int = 0
    """Also the releases on which a guard keeps it from failing."""

    @staticmethod
    def among(uses: list[api.Use], package: str | None = None) -> list["Fault"]:
        """The first place of each distinct one."""
        found: dict[tuple[str, int], Fault] = {}
        for use in sorted(uses, key=lambda use: not use.at_import):
            if failing := use.symbol.lacks & use.reached:
                fault = Fault(
                    use.symbol.name,
                    use.file,
                    use.line,
                    failing,
                    use.at_import,
                    package,
                    use.symbol.lacks,
                )
                found.setdefault((use.symbol.name, failing), fault)
        return [*found.values()]

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        inside = f" of {self.package}" if self.package and self.lacking else ""
        return f"{place}{inside} uses {self.symbol}"


class Registry:
    """The index, with each answer kept for the length of a command."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.every = functools.cache(lambda name: releases.of(name, sources, every=True))
        self.faults = functools.cache(self._faults)

    def releases(self, wanted: Wanted) -> list[Release]:
        """Those that it allows, newest first. Pre-releases and yanked ones only if it must."""
        every = self.every(wanted.name or "")
        versions = SpecifierSet(wanted.specifier).filter(every)
        allowed = [every[version] for version in versions][::-1]
        return [r for r in allowed if not all(link.yanked for link in r.links)] or allowed

    def is_pure(self, name: str) -> bool:
        """No release has a compiled wheel, so its source needs no compiler."""
        wheels = (link for release in self.every(name).values() for link in release.wheels)
        return all(link.filename.endswith("-any.whl") for link in wheels)

    def installable(self, wanted: Wanted, system: System) -> list[Release]:
        pure = self.is_pure(wanted.name or "")
        return [r for r in self.releases(wanted) if r.wheel_for(system) or (pure and r.source)]

    def obstacle(
        self, release: Release, system: System | None, pins: Mapping[str, str]
    ) -> str | None:
        """What its metadata asks that these versions do not give."""
        wheel = release.wheel_for(system) if system else next(iter(release.wheels), None)
        if not wheel:
            return None
        found = releases.metadata(wheel, self.sources)
        with contextlib.suppress(InvalidSpecifier):
            pythons = SpecifierSet(found.get("Requires-Python", ""))
            if system and f"{system.python}.99" not in pythons:
                return f"needs Python {pythons}"
        system = system or System("3.11", "linux-64")
        values = platforms.marker_values(system.platform, f"{system.python}.0") | {"extra": ""}
        for need in releases.requirements(found):
            have = pins.get(normalise(need.name))
            applies = have and (not need.marker or need.marker.evaluate(values))
            if have and applies and not need.specifier.contains(have, prereleases=True):
                return f"needs {need.name}{need.specifier}, not {have}"
        return None

    def allowed(
        self, found: list[Release], system: System | None, pins: Mapping[str, str]
    ) -> Iterator[tuple[Release, str | None]]:
        """Each with its obstacle. Metadata is fetched only as far as the list is read."""
        for start in range(0, len(found), 8):
            batch = found[start : start + 8]
            obstacles = in_parallel(lambda release: self.obstacle(release, system, pins), batch)
            yield from zip(batch, obstacles, strict=True)

    def uses_jax(self, name: str, release: Release) -> bool:
        if not release.wheels:
            return "jax" in name
        needs = releases.requirements(releases.metadata(release.wheels[0], self.sources))
        plain = (
            r
            for r in needs
            if not r.marker or re.search("jax", str(r.marker)) or "extra" not in str(r.marker)
        )
        return "jax" in name or any(_BUILDS_ON_JAX.search(need.name) for need in plain)

    def _faults(self, name: str, release: Release) -> list[Fault]:
        """Less those that failed already on the JAX of its own day: nobody reaches them."""
        link = min(release.wheels or release.links, key=lambda link: link.size or 0)
        archive = releases.locked(name, release.version, link, self.sources)
        if archive.size > _LARGEST:
            return []
        fetch([archive], self.sources, name)
        index, uses = api.load(), list[api.Use]()
        for file, source in _sources(str(store.path(archive))):
            if not TESTS.search(file) and not on_the_side(file):
                with contextlib.suppress(SyntaxError):
                    uses += api.scan(source, index, file)
        # Its authors may have tested with a JAX some months old.
        day = (release.day - datetime.timedelta(days=120)).isoformat(), release.day.isoformat()
        then = sum(index.bit(r.version) for r in index.releases if day[0] <= r.date <= day[1])
        faults = Fault.among(uses, f"{name} {release.version}")
        return [fault for fault in faults if not then or fault.failing & then != then]


def _sources(path: str) -> Iterator[tuple[str, bytes]]:
    with contextlib.suppress(zipfile.BadZipFile, tarfile.TarError, EOFError):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as wheel:
                yield from ((n, wheel.read(n)) for n in wheel.namelist() if n.endswith(".py"))
            return
        with tarfile.open(path) as archive:
            for member in archive:
                if member.name.endswith(".py") and (
                    file := member.isfile() and archive.extractfile(member)
                ):
                    yield member.name.partition("/")[2], file.read()
