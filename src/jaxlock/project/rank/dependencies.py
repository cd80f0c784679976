"""Which of a project's dependencies use JAX, and how the release that a line would get fares."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jaxlock import api, measured, platforms
from jaxlock.candidates.faults import Fault
from jaxlock.candidates.package_index import Candidate, PackageIndex, obstacle_in
from jaxlock.catalog import Catalog
from jaxlock.project.solve import pythons
from jaxlock.project.solve.urls import Fetched
from jaxlock.record import Record
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.releases import Release, System
from jaxlock.requirement import Requirement

#: Of a dependency's releases, how many have their source read, and how many their metadata.
_MOST_READ, _FURTHEST = 4, 16
#: With no dates, the release of a line's time is found by reading back from the newest.
_MOST_READ_UNDATED = 24


def using_jax(requirements: Sequence[Requirement], index: PackageIndex) -> list[Requirement]:
    """Return the requirements that are built on JAX. Of two on a package, a versioned one wins."""
    on_index = (each for each in requirements if not (each.address or each.is_lines_own))
    required = (each for each in on_index if each.role == "required")
    distinct = {each.name: each for each in sorted(required, key=lambda x: bool(x.specifier))}
    distinct.pop("python", None)

    def uses_jax(each: Requirement) -> bool:
        return any(index.uses_jax(each.package, newest) for newest in index.matching(each)[:1])

    every = [*distinct.values()]
    return [*itertools.compress(every, in_parallel(uses_jax, every))]


@dataclass(frozen=True)
class Best:
    faults: list[Fault]
    version: str | None = None
    is_later: bool = False
    """Whether it is past the cutoff, although an earlier release exists."""


def best_release(each: Requirement, line: Record, index: PackageIndex) -> Best:
    """Return the release that was measured to work on a line, or else the best by its source."""
    every = index.matching(each)
    if not (result := measured.unlocked(each.package, line.line)):
        return _best_by_source(each, every, line, index)
    if any(release.version == result.best for release in every):
        return Best([*_measured_faults(each, every)], result.best)
    broken = [release for release in every if release.version in result.broken]
    if broken and not result.best:  # the search ended because older ones are too old
        every = [release for release in every if result.verdict(release.version) != "unknown"]
    best = _best_by_source(each, [x for x in every if x not in broken], line, index)
    if best.version or not broken:
        return best
    return Best([_fault(each, broken[0].version, result, line.line)], broken[0].version)


def _measured_faults(each: Requirement, allowed: list[Release]) -> Iterator[Fault]:
    """Yield a fault for each line on which no release of a guest works."""
    for line in Catalog().lines():
        result = measured.unlocked(each.package, line)
        if result and not result.best:
            broken = [x.version for x in allowed if x.version in result.broken]
            yield from (_fault(each, version, result, line) for version in broken[:1])


def _fault(each: Requirement, version: str, result: measured.Results, line: str) -> Fault:
    failure = result.failed[version]
    how = f"{failure.describe().removesuffix('.')} (measured on jax {line})"
    what, at_import = f"{each.package}, whose {version} {how}", failure.is_on_import
    return Fault(what, each.file, each.line, api.load().bit(line), at_import, each.package)


def _best_by_source(
    each: Requirement, every: list[Release], line: Record, index: PackageIndex
) -> Best:
    """Return the newest release within the line's cutoff, or a later one that does better."""
    name, cutoff = each.package, line.request.cutoff
    within = [release for release in every if release.is_within(cutoff)]
    later = [release for release in every[::-1] if not release.is_within(cutoff)]
    read: list[Candidate] = []
    blocked: list[Candidate] = []
    first = within[:_FURTHEST], 1
    if cutoff and within and not within[0].uploaded:
        first = within, _MOST_READ_UNDATED
    for ordered, most in (first, (later[:_FURTHEST], _MOST_READ)):
        # With no system, since the project's Python may be taken in place of the line's.
        pins, left = {"jax": line.line}, max(1, most - len(read))
        for candidate in index.walk(name, ordered, None, pins, most_read=left):
            (blocked if candidate.obstacle else read).append(candidate)
            if not (candidate.obstacle or candidate.failing):
                break
        if read and not read[-1].failing:
            break
    if best := min(read, key=lambda candidate: len(candidate.failing), default=None):
        return Best(best.faults, best.release.version, bool(within) and best.release in later)
    refusals = (f"{name}, whose {x.release.version} {x.obstacle}" for x in blocked[:1])
    jax = api.load().bit(line.line)
    return Best([Fault(what, each.file, each.line, jax, package=name) for what in refusals])


def faults_at_url(fetched: Fetched, line: str) -> list[Fault]:
    """Return a fetched package's faults, with one more if its metadata refuses this JAX."""
    each, obstacle = fetched.requirement, obstacle_in(fetched.metadata, None, {"jax": line})
    if not obstacle:
        return fetched.faults
    # Projects store this text among their tolerated uses.
    what, jax = f"{each.name}, whose address {obstacle}", api.load().bit(line)
    return [*fetched.faults, Fault(what, each.file, each.line, jax, False, each.name)]


def is_too_old(each: Requirement, line: Record, index: PackageIndex) -> bool:
    """Whether a capped package has no wheel for the line's Pythons, or refuses all its NumPys."""
    platform = platforms.current() if platforms.current() in line.platforms else "linux-64"
    numpys = found.working if (found := measured.results("numpy", line.line)) else []
    for python in pythons.possible(line):
        system = System.oldest(line, platform, python)
        for release in index.installable(each, system)[:1]:
            sets = [{"numpy": version} for version in numpys] or [{}]
            if not all(index.obstacle(release, system, pins) for pins in sets):
                return False
    return bool(index.matching(each))
