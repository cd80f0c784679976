"""Answers "which release of this library works with this JAX?" from what was measured.

Two tables record two experiments: `compatibility` for the libraries that the lines lock, and
`guests` for those that they do not. No package is in both. The rest of jaxlock asks here, and so
need not know which table has a package.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from packaging.version import Version

from jaxlock import compatibility, guests
from jaxlock.catalog import Catalog
from jaxlock.compatibility import Failure

#: Where the releases of the first package end, its maintainers point to the second.
_SUBSTITUTES = {"tensorflow-probability": "tfp-nightly"}

Verdict = Literal["works", "broken", "conflicts", "outside", "newer", "unknown"]

#: Each of these tests covers one rare use, so its failure does not overrule a project's pins.
CORNERS = "libraries/test_corners.py::"


@dataclass(frozen=True)
class Setup:
    """The environment in which a library that no line locks was tested."""

    python: str = ""
    pins: Mapping[str, str] = field(default_factory=dict)
    """The line's own packages."""
    brings: Mapping[str, str] = field(default_factory=dict)
    """The packages that were added for the release that passed, itself among them."""
    from_source: tuple[str, ...] = ()
    """Those of the added packages that have no wheel."""
    platform: str = guests.PLATFORM

    def agrees_with(self, versions: Mapping[str, str]) -> bool:
        """Return whether these versions differ in no package that the line has too."""
        return all(versions.get(name, version) == version for name, version in self.pins.items())


@dataclass(frozen=True, kw_only=True)
class Results:
    """What the tests showed of one library's releases on one line."""

    package: str
    jax: str
    is_locked: bool
    """Whether the line's own lock has the library."""
    best: str | None
    """The release that the line locks, or else the newest that passed. None if none passed."""
    working: list[str]
    """The releases that work and that a resolver accepts beside this JAX, oldest first."""
    undeclared: tuple[str, ...] = ()
    """The releases that work although their metadata refuses this JAX."""
    oldest: str | None
    newest: str | None
    """The two ends of the unbroken range of working releases around `best`."""
    before: str | None = None
    after: str | None
    """The failing releases just beyond the two ends, where there are any."""
    failed: Mapping[str, Failure]
    error: str | None
    """What is wrong with the release just beyond `best`, in one line."""
    declared: tuple[str, ...] = ()
    """For a locked library, the releases that the metadata allows beside this JAX."""
    latest: str | None = None
    """For any other library, the newest release that there was when it was measured."""
    setup: Setup = Setup()

    @property
    def broken(self) -> dict[str, Failure]:
        """The releases that install without complaint and then fail."""
        return {version: x for version, x in self.failed.items() if not x.is_conflict}

    @property
    def bounds(self) -> str:
        """A version specifier for the range. It is open above, unless a later release failed."""
        return f">={self.oldest},<={self.newest}" if self.after else f">={self.oldest}"

    @property
    def ends_in_a_corner(self) -> bool:
        """Whether the release after the newest fails only one rare use of one library."""
        failure = self.failure(self.after) if self.after else None
        return failure is not None and failure.check.startswith(CORNERS)

    def failure(self, version: str) -> Failure | None:
        return next((x for v, x in self.failed.items() if Version(v) == Version(version)), None)

    def verdict(self, version: str) -> Verdict:
        """Return what is known of one release.

        `broken` installs and then fails, and `conflicts` cannot be installed beside the line. The
        rest were not run: `outside` lies beyond a failing release, and `newer` came out later.
        """
        wanted = Version(version)
        if failure := self.failure(version):
            return "conflicts" if failure.is_conflict else "broken"
        if self.oldest and self.newest and Version(self.oldest) <= wanted <= Version(self.newest):
            return "works"
        if not self.is_locked:  # every release from `latest` down to `best` was tried
            return "newer" if wanted > Version(self.latest or "0") else "unknown"
        is_below = self.before and wanted < Version(self.before)
        return "outside" if is_below or (self.after and wanted > Version(self.after)) else "unknown"

    def failed_on(self, symbol: str | None) -> bool:
        """Return whether a release failed on this name, which shows that the tests reach it."""
        word = r"\b" + re.split(r"\W+", (symbol or "").rstrip("=()"))[-1] + r"\b"
        return bool(symbol) and any(re.search(word, x.error) for x in self.broken.values())


def results(package: str, jax: str, target: str = "cpu") -> Results | None:
    """Return what was measured of a package on a line, on this target or else on the CPU."""
    return locked(package, jax) or unlocked(package, jax, target)


def locked(package: str, jax: str) -> Results | None:
    """Return what was measured of a package, if the line's own lock has it."""
    table = compatibility.read(jax)
    return _from_span(package, table) if table and package in table.libraries else None


def unlocked(package: str, jax: str, target: str = "cpu") -> Results | None:
    """Return what was measured of a package that is not in the line's lock."""
    tables = (guests.read(jax, each) for each in dict.fromkeys([target, "cpu"]))
    return next((_from_guest(package, x) for x in tables if x and package in x.guests), None)


def best(package: str, jax: str) -> str | None:
    """Return the tested release of a package for a JAX that is a line or has a recipe."""
    release = Catalog().find(jax)
    version = release and release.outline().on(guests.PLATFORM).versions.get(package)
    return version or (found.best if (found := results(package, jax)) else None)


def locked_on(jax: str) -> dict[str, Results]:
    """Return the results of the libraries that a line locks."""
    table = compatibility.read(jax)
    return {name: _from_span(name, table) for name in table.libraries} if table else {}


def others_on(jax: str, target: str = "cpu") -> dict[str, Results]:
    """Return the results of the libraries that were measured on a line, and are not in its lock."""
    table = guests.read(jax, target)
    return {name: _from_guest(name, table) for name in table.guests} if table else {}


def working_lines(package: str) -> Iterator[tuple[str, str]]:
    """Yield each line on which a package works, newest first, with its best release there."""
    for line in Catalog().lines():
        if (found := results(package, line)) and found.best:
            yield line, found.best


def replacement(package: str, jax: str) -> tuple[str, str] | None:
    """Return the package that succeeds this one, with its release that works on a line."""
    found = results(_SUBSTITUTES.get(package, ""), jax)
    return (found.package, found.best) if found and found.best else None


def substitute(package: str, jax: str) -> str | None:
    """Return a sentence on the package to take in place of one that works in no release here."""
    found = replacement(package, jax)
    return found and f"In its place, {' '.join(found)} was measured to work on jax {jax}."


def _from_span(package: str, table: compatibility.Table) -> Results:
    span = table.libraries[package]
    beyond = span.failed.get(span.after or "") if span.newest == span.locked else None
    working = span.installable
    return Results(
        package=package,
        jax=table.line,
        is_locked=True,
        best=span.locked,
        working=working,
        undeclared=tuple({*span.passed, *span.inferred} - {*working}),
        oldest=span.oldest,
        newest=span.newest,
        before=span.before,
        after=span.after,
        failed=span.failed,
        error=f"{span.after} {beyond.describe()}" if beyond else None,
        declared=span.declared,
    )


def _from_guest(package: str, table: guests.Table) -> Results:
    result = table.guests[package]
    return Results(
        package=package,
        jax=table.line,
        is_locked=False,
        best=result.version,
        working=[result.version] if result.version else [],
        oldest=result.version,
        newest=result.version,
        after=result.after,
        failed=result.failed,
        error=result.error,
        latest=result.latest,
        setup=Setup(table.python, table.pins, result.brings, result.from_source),
    )
