"""Which of a project's dependencies use JAX, and how the release that a line would get fares."""

import datetime
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from jaxlock import api, compatibility, platforms
from jaxlock.project import settle
from jaxlock.project.addresses import Fetched
from jaxlock.project.library import Fault, Registry, obstacle_in
from jaxlock.project.terms import system_of
from jaxlock.project.wanted import Wanted
from jaxlock.record import Record
from jaxlock.registry.fetch import in_parallel

_LATER_TRIED = 3
_FURTHEST = 16


def using_jax(wanted: Sequence[Wanted], registry: Registry) -> list[Wanted]:
    """Of two requirements on one package, the one with a version counts."""
    distinct = {
        each.name: each
        for each in sorted(wanted, key=lambda each: bool(each.specifier))
        if each.role == "required" and not (each.address or each.is_lines_own)
    }
    distinct.pop("python", None)

    def uses_jax(each: Wanted) -> bool:
        return any(registry.uses_jax(each.name or "", r) for r in registry.releases(each)[:1])

    every = [*distinct.values()]
    return [*itertools.compress(every, in_parallel(uses_jax, every))]


@dataclass(frozen=True)
class Best:
    faults: list[Fault]
    version: str | None = None
    is_later: bool = False


def best_release(each: Wanted, line: Record, registry: Registry) -> Best:
    """The era's release, or a later one that does better."""
    name, bit = each.name or "", api.load().bit(line.line)
    day = datetime.date.fromisoformat(line.request.cutoff or "9000-01-01")
    every = registry.releases(each)
    era, later = [r for r in every if r.day <= day], [r for r in every[::-1] if r.day > day]
    tried: list[Best] = []
    obstacles = []
    for row, most in ((era, 1), (later, 1 + _LATER_TRIED)):
        # With no system, since the project's Python may be taken in place of the line's.
        for release, obstacle in registry.allowed(row[:_FURTHEST], None, {"jax": line.line}):
            if obstacle:
                obstacles.append(f"{name}, whose {release.version} {obstacle}")
                continue
            faults = registry.faults(name, release)
            tried.append(Best(faults, release.version, bool(era) and row is later))
            if not any(fault.failing & bit for fault in faults):
                return tried[-1]
            if len(tried) >= most:
                break
    if obstacles and not tried:
        return Best([Fault(obstacles[0], each.file, each.line, bit, package=name)])
    return min(tried, key=lambda x: sum(bool(f.failing & bit) for f in x.faults), default=Best([]))


def at_address(fetched: Fetched, line: str) -> list[Fault]:
    each, obstacle = fetched.wanted, obstacle_in(fetched.metadata, None, {"jax": line})
    if not obstacle:
        return fetched.faults
    what, bit = f"{each.name}, whose address {obstacle}", api.load().bit(line)
    return [*fetched.faults, Fault(what, each.file, each.line, bit, False, each.name)]


def outgrown(each: Wanted, line: Record, registry: Registry) -> bool:
    """Whether a capped package has no wheel for the line's Pythons, or refuses all its NumPys."""
    platform = platforms.current() if platforms.current() in line.platforms else "linux-64"
    table = compatibility.read(line.line)
    numpys = table.libraries["numpy"].installable if table else []
    for python in settle.pythons(line):
        system = system_of(line, platform, python)
        for release in registry.installable(each, system)[:1]:
            sets = [{"numpy": version} for version in numpys] or [{}]
            if not all(registry.obstacle(release, system, pins) for pins in sets):
                return False
    return bool(registry.releases(each))
