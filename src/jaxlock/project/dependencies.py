"""Which of a project's dependencies use JAX, and how the release that a line would get fares."""

import datetime
import itertools
from collections.abc import Sequence

from jaxlock import api
from jaxlock.project.library import Fault, Registry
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


def best_release(each: Wanted, line: Record, registry: Registry) -> tuple[list[Fault], str | None]:
    """The faults of the era's release or, with its version, of a later one that does better."""
    name, bit = each.name or "", api.load().bit(line.line)
    day = datetime.date.fromisoformat(line.request.cutoff or "9000-01-01")
    every = registry.releases(each)
    era, later = [r for r in every if r.day <= day], [r for r in every[::-1] if r.day > day]
    tried: list[tuple[list[Fault], str | None]] = []
    obstacles = []
    for row, most in ((era, 1), (later, 1 + _LATER_TRIED)):
        # With no system, since the project's Python may be taken in place of the line's.
        for release, obstacle in registry.allowed(row[:_FURTHEST], None, {"jax": line.line}):
            if obstacle:
                obstacles.append(f"{name}, whose {release.version} {obstacle}")
                continue
            faults = registry.faults(name, release)
            tried.append((faults, release.version if era and row is later else None))
            if not any(fault.failing & bit for fault in faults):
                return tried[-1]
            if len(tried) >= most:
                break
    if obstacles and not tried:
        return [Fault(obstacles[0], each.file, each.line, bit, package=name)], None
    return min(tried, key=lambda x: sum(bool(f.failing & bit) for f in x[0]), default=([], None))
