"""Writes a recipe from a record of the CPU, and pins the other targets beside its versions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from jaxlock._util.console import short
from jaxlock.any_release import locking
from jaxlock.recipe import Conda, Lock, Recipe, Target, digest_of
from jaxlock.record import PlatformLock, Record
from jaxlock.registry.refusal import Refused
from jaxlock.registry.releases import ReleaseCache
from jaxlock.resolve.messages import Conflict


@dataclass(frozen=True)
class Plan:
    """What to try for an accelerator's target."""

    ways: Sequence[tuple[str, ...]]
    """Requirements to add to the CPU's. The first set that solves is taken."""
    platforms: Sequence[str]
    glibc: str | None = None
    driver: str | None = None
    refused: bool = False
    """Whether the index has refused this target already, so that it is not asked again."""


def recipe_of(cpu: Record, plans: Mapping[str, Plan], index: ReleaseCache) -> tuple[Recipe, Conda]:
    """Return it with no proof yet. A target that the index refuses is left to the cutoff."""
    conda = {platform: lock.conda for platform, lock in cpu.platforms.items()}
    on_cpu = _target(cpu.platforms, {})
    recipe = Recipe(
        cpu.line,
        cpu.request,
        on_cpu.versions,
        {platform: digest_of(packages) for platform, packages in conda.items()},
        {"cpu": replace(on_cpu, versions={})},
    )
    for name, plan in plans.items():
        if isinstance(target := _accelerated(cpu, plan, index), str):
            recipe = replace(recipe, absent={**recipe.absent, name: target})
        else:
            recipe = replace(recipe, targets={**recipe.targets, name: target})
    return recipe, conda


def _wheels(lock: PlatformLock) -> dict[str, str]:
    return {wheel.name: wheel.version for wheel in lock.wheels}


def _target(locks: Mapping[str, PlatformLock], cpu: Mapping[str, PlatformLock]) -> Target:
    """Keep the versions that the CPU lacks: the first platform's, and what differs elsewhere."""

    def own(platform: str, known: Mapping[str, str]) -> dict[str, str]:
        known = {**(_wheels(cpu[platform]) if cpu else {}), **known}
        return {n: v for n, v in _wheels(locks[platform]).items() if known.get(n) != v}

    shared = own(next(iter(locks)), {})
    by_platform = {p: Lock(digest_of(lock.packages), own(p, shared)) for p, lock in locks.items()}
    return Target(by_platform, versions=shared)


def _accelerated(cpu: Record, plan: Plan, index: ReleaseCache) -> Target | str:
    """Return the target, or else the reason why there is none."""
    glibc = plan.glibc if plan.glibc != cpu.request.glibc else None
    wanted, reason = [p for p in plan.platforms if p in cpu.platforms], "It has no platform."
    for pypi in plan.ways if wanted else ():
        request = replace(cpu.request, pypi=(*cpu.request.pypi, *pypi))
        request, locks = replace(request, glibc=glibc or request.glibc), {}
        unsolved = Target(dict.fromkeys(wanted, Lock()), pypi, {}, glibc, plan.driver)
        if plan.refused:
            return unsolved
        for platform in wanted:
            lock = cpu.on(platform)
            try:
                locks[platform] = locking.solve(request, platform, lock.conda, _wheels(lock), index)
            except Refused:
                return unsolved
            except Conflict as conflict:
                if platform == wanted[0]:
                    reason = f"It does not solve: {short(conflict.cause)}."
                    break
        if locks:
            found = _target(locks, cpu.platforms)
            return replace(unsolved, platforms=found.platforms, versions=found.versions)
    return reason
