"""A dependency's releases, judged for a JAX by their metadata and by their source."""

import contextlib
import datetime
import functools
import re
import tarfile
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from email.message import Message

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from jaxlock import api, platforms, store
from jaxlock.diagnosis.libraries import TESTS, on_the_side
from jaxlock.project.wanted import Wanted, parse
from jaxlock.record import normalise
from jaxlock.registry import releases
from jaxlock.registry.fetch import fetch, in_parallel
from jaxlock.registry.releases import Release, System
from jaxlock.registry.sources import Sources

_BUILDS_ON_JAX = re.compile(r"jax|flax|haiku|optax|chex|equinox|tensorflow-probability")
_LARGEST = 60 << 20


def is_aside(file: str) -> bool:
    """Of a repository's files. Its scripts are often what it is for."""
    return bool(TESTS.search(file.replace("scripts/", ""))) or on_the_side(file)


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
        failing_somewhere = (use for use in uses if use.symbol.lacks & use.reached)
        for use in sorted(failing_somewhere, key=lambda x: (is_aside(x.file), not x.at_import)):
            name, lacks = use.symbol.name, use.symbol.lacks
            fault = Fault(
                name, use.file, use.line, lacks & use.reached, use.at_import, package, lacks
            )
            found.setdefault((name, fault.failing), fault)
        return [*found.values()]

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        inside = f" of {self.package}" if self.package and self.lacking else ""
        used = re.sub(r"\(\)$", " with that many positional arguments", self.symbol)
        return f"{place}{inside} uses {used}"


class Registry:
    """The index, with each answer kept for the length of a command."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.every = functools.cache(lambda name: releases.of(name, sources, every=True))
        self.faults = functools.cache(self._faults)
        self.built: dict[tuple[str, str, str], bool] = {}
        """Whether a source release builds, by name, version and Python."""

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

    def may_build(self, name: str, release: Release) -> bool:
        """Its source needs no compiler, or else everybody on Python 3 had to build it."""
        compiled = any(re.search(r"-(cp3|py3)", link.filename) for link in release.wheels)
        return bool(release.source) and (not compiled or self.is_pure(name))

    def installable(self, wanted: Wanted, system: System) -> list[Release]:
        """A source that may need a compiler counts only if nothing else does."""
        name, allowed = wanted.name or "", self.releases(wanted)
        pure = self.is_pure(name)
        found = [r for r in allowed if r.wheel_for(system) or (pure and r.source)]
        return found or [r for r in allowed[:1] if self.may_build(name, r)]

    def needing_source(self, conflict: str, cutoff: object, known: Collection[str]) -> list[str]:
        """The packages that a conflict says have no wheel, if they may be built."""
        pattern = r"([a-z0-9][a-z0-9.-]*)(?:\[\S*\])?([<>=!]\S*)? ha(?:s|ve) no usable wheels"
        names = set(re.findall(r"^([\w.-]+)\S* is a source", conflict))
        hinted = re.findall(r"Wheels are required for `([\w.-]+)`()", conflict)
        for name, specifier in (dict(hinted) | dict(re.findall(pattern, conflict))).items():
            allowed = self.releases(parse(name + specifier, ""))
            newest = next((r for r in allowed if str(r.day) <= str(cutoff or "9")), None)
            if allowed and (self.is_pure(name) or (newest and self.may_build(name, newest))):
                names.add(name)
        return sorted(names - {*known})

    def obstacle(
        self, release: Release, system: System | None, pins: Mapping[str, str]
    ) -> str | None:
        wheel = release.wheel_for(system) if system else next(iter(release.wheels), None)
        return obstacle_in(releases.metadata(wheel, self.sources), system, pins) if wheel else None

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
        fetch([archive], self.sources, None)
        index = api.load()
        # Its authors may have tested with a JAX some months old.
        day = (release.day - datetime.timedelta(days=120)).isoformat(), release.day.isoformat()
        then = sum(index.bit(r.version) for r in index.releases if day[0] <= r.date <= day[1])
        faults = faults_in(_sources(str(store.path(archive))), f"{name} {release.version}")
        return [fault for fault in faults if not then or fault.failing & then != then]


def faults_in(sources: Iterable[tuple[str, bytes]], package: str) -> list[Fault]:
    index, uses = api.load(), list[api.Use]()
    for file, source in sources:
        if not (TESTS.search(file) or on_the_side(file) or "examples/" in file):
            with contextlib.suppress(SyntaxError):
                uses += api.scan(source, index, file)
    return Fault.among(uses, package)


def obstacle_in(metadata: Message, system: System | None, pins: Mapping[str, str]) -> str | None:
    """What a package asks that these versions do not give."""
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
