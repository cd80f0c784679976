"""Finds the nearest release that works on a line, for each pinned library that uses JAX."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from jaxlock import measured
from jaxlock._util import cache
from jaxlock._util.console import say
from jaxlock.candidates.newest import Search
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.install import temporary
from jaxlock.migrate.dependencies import tables
from jaxlock.migrate.dependencies.plan import Judgement, Move, Plan
from jaxlock.project.rank import dependencies
from jaxlock.project.settle import platform_for
from jaxlock.record import Record
from jaxlock.registry.releases import Release, System
from jaxlock.requirement import Requirement

#: How many releases have their source read, and how many of the nearest clean ones are imported.
_MOST_READ, _MOST_IMPORTED = 80, 6


def search(
    plan: Plan, requirements: Sequence[Requirement], line: Record, index: PackageIndex
) -> tuple[Plan, list[str]]:
    """Return the plan with these pinned libraries at releases that import, and any warnings."""
    platform, notes = platform_for(line), list[str]()
    pins = line.on(platform).python_packages
    on_jax = dependencies.using_jax([replace(x, role="required") for x in requirements], index)
    system = System.oldest(line, platform, line.request.python)
    with contextlib.ExitStack() as stack:
        env = functools.cache(
            lambda: stack.enter_context(temporary.installed(line, {}, index.sources))
        )
        trying = Search(env, system, pins, None, index, stack.enter_context(cache.scratch_dir()))
        for each in on_jax:
            say(f"Looking for the nearest {each.name} that works with jax {line.line}")
            name, unpinned, reasons = each.package, replace(each, specifier=""), dict[str, str]()
            found = trying.first_that_works(unpinned, _pinned_or_measured(each, trying), reasons)
            ordered = [] if found else [*_nearest_first(each, system, pins, index)]
            if found := found or trying.first_that_works(unpinned, ordered, reasons):
                imports = f"{name} {found.version} was imported beside jax {line.line}."
                judged = Judgement("works", imports, found.version, True)
                judged = tables.passed(name, found.version, line.line) if found.measured else judged
                notes += (f"warning: {warning}" for warning in found.warnings)
            else:
                judged = _at_its_newest(unpinned, trying, reasons)
            plan = replace(plan, moves={n: x for n, x in plan.moves.items() if n != name})
            if judged.version and not each.allows(judged.version):
                why = next((f"{name} {v} {x}" for v, x in reasons.items() if each.allows(v)), "")
                why = why.rstrip(".") or "Its pin allowed no release that suits this JAX"
                plan = plan.moving({name: Move(f"{why}.", judged.version)})
            plan = plan.judging({name: judged})
    return plan, notes


def _at_its_newest(each: Requirement, search: Search, reasons: Mapping[str, str]) -> Judgement:
    """Return why a library blocks, at its newest release whose metadata allows this JAX."""
    index, system, line = search.packages, search.system, search.pins["jax"]
    every = index.installable(each, system)[:_MOST_READ]
    fitting = (x.version for x in every if not index.obstacle(x, system, {"jax": line}))
    version = next(fitting, None)
    told = version if version in reasons else next(iter(reasons), None)
    example = f" {each.name} {told} {reasons[told].rstrip('.')}." if told else ""
    judged = Judgement("blocks", f"No release works on line {line}.{example}", version, True)
    return tables.failure(each.package, version, line) or judged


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
