"""Finds the nearest release that works on a line, for each pinned library that uses JAX."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from jaxlock import measured
from jaxlock._util import cache
from jaxlock._util.console import say
from jaxlock.candidates.newest import Search
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.install import temporary
from jaxlock.project.rank import dependencies
from jaxlock.project.rank.ranking import caps
from jaxlock.project.settle import platform_for
from jaxlock.record import Record
from jaxlock.registry.releases import Release, System
from jaxlock.requirement import Requirement

#: How many releases have their source read, and how many of the nearest clean ones are imported.
_MOST_READ, _MOST_IMPORTED = 80, 6


def search(
    requirements: Sequence[Requirement], line: Record, index: PackageIndex
) -> tuple[dict[str, str], list[str]]:
    """Return the versions of the libraries whose pins must move, and a note on each that cannot."""
    platform, versions, notes = platform_for(line), dict[str, str](), []
    pins = line.on(platform).python_packages
    capped = (x for x in requirements if caps(x) and x.name not in pins)
    on_jax = dependencies.using_jax([replace(x, role="required") for x in capped], index)
    if not on_jax:
        return {}, []
    system = System.oldest(line, platform, line.request.python)
    with temporary.installed(line, {}, index.sources) as env, cache.scratch_dir() as beside:
        trying = Search(lambda: env, system, pins, None, index, beside)
        for each in on_jax:
            say(f"Looking for the nearest {each.name} that works with jax {line.line}")
            result = measured.unlocked(each.package, line.line)
            unpinned = replace(each, specifier="")
            found = trying.first_that_works(unpinned, _pinned_or_measured(each, trying), {})
            ordered = [] if found else [*_nearest_first(each, system, pins, index)]
            if not (found := found or trying.first_that_works(unpinned, ordered, {})):
                notes.append(
                    f"No release of {each.name} works on line {line.line}, so its pin stays."
                    + (f" In jaxlock's tests, {result.error}" if result and not result.best else "")
                )
                continue
            if found.measured:
                notes.append(f"{each.name} {found.version} was measured to work on this line.")
            notes += (f"warning: {warning}" for warning in found.warnings)
            versions |= {} if each.allows(found.version) else {each.package: found.version}
    return versions, notes


def _pinned_or_measured(each: Requirement, search: Search) -> list[Release]:
    """Return the release that was measured to work, after the pinned one if that is another."""
    result = measured.unlocked(each.package, search.pins["jax"])
    if not result or not result.best:
        return []
    index, system = search.packages, search.system
    tested = index.installable(replace(each, specifier=f"=={result.best}"), system)
    pinned = [] if each.allows(result.best) else index.installable(each, system)[:1]
    return [*pinned, *tested] if tested else []


def _nearest_first(
    each: Requirement, system: System, pins: Mapping[str, str], index: PackageIndex
) -> Iterator[Release]:
    """Yield the pinned release and later ones whose source is clean, and at last the newest."""
    pinned = Version(index.matching(each)[0].version)
    every = index.installable(replace(each, specifier=""), system)[::-1]
    later = [release for release in every if Version(release.version) >= pinned]
    walked = index.walk(each.package, later, system, pins, most_read=_MOST_READ)
    clean = (x.release for x in walked if not x.obstacle and not x.failing)
    nearest = [release for _, release in zip(range(_MOST_IMPORTED), clean, strict=False)]
    yield from nearest
    yield from (release for release in later[-1:] if release not in nearest)
