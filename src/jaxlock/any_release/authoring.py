"""Writes a recipe from a record of the CPU, and pins the other targets beside its versions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from jaxlock import faults
from jaxlock._util.console import say, short
from jaxlock.any_release import locking
from jaxlock.catalog.recipe import Conda, Hold, Lock, Recipe, Target, digest_of
from jaxlock.faults import plugin
from jaxlock.faults.ledger import Fault
from jaxlock.record import PlatformLock, Record, name_in
from jaxlock.registry.refusal import Refused
from jaxlock.registry.releases import ReleaseCache
from jaxlock.resolve.messages import Conflict

#: The smoke test that fails while a package has a known fault that another version cures.
FAULT_CHECK = "faults/test_ledger.py::test_no_package_has_a_fault_that_a_hold_cures"
#: How many releases on each side of a faulty one are tried in its place.
_REACH = 3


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
    """Return it with no proof yet, and with the holds that the known faults ask for.

    A target that the index refuses is left to the cutoff.
    """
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
    for name in targets_to_hold(recipe):
        try:
            recipe = with_holds(recipe, conda, name, index)
        except (Conflict, Refused) as error:  # the other targets are still of use
            say(f"warning: jax {recipe.jax} keeps a known fault on {name}: {short(str(error))}")
    return recipe, conda


def targets_to_hold(recipe: Recipe) -> list[str]:
    """Return the targets that have a known fault which another version of a package cures."""
    return [name for name in recipe.targets if _first_fault(recipe, name)]


def with_holds(recipe: Recipe, conda: Conda, target: str, index: ReleaseCache) -> Recipe:
    """Return the recipe with each faulty package of one target at its nearest sound release.

    Every other version stays, so the CPU's proof still counts. Raises Conflict if none solves.
    """
    while found := _first_fault(recipe, target):
        fault, package, versions = found
        cause = "the index has no release without it"
        for version in _sound_releases(package, versions, index):
            try:
                held = _pinned(recipe, conda, target, package, version, index)
                break
            except Conflict as conflict:
                cause = conflict.cause
        else:
            raise Conflict(f"no other {package} cures {fault.name}: {cause}")
        hold = Hold(f"{package}=={version}", f"{FAULT_CHECK}[{fault.name}]", fault.entry.summary)
        others = (each for each in recipe.holds if name_in(each.requirement) != package)
        recipe = replace(recipe, targets={**recipe.targets, target: held}, holds=(*others, hold))
    return recipe


def _faulty_packages(versions: Mapping[str, str]) -> dict[str, Fault]:
    """Return the packages that take part in a fault which a hold cures, each with that fault."""
    return {
        package: case.fault
        for case in faults.in_versions(versions)
        if case.hold
        for table in case.fault.entry.reported
        if plugin.matches([table], versions.get)
        for package in table
    }


def _first_fault(recipe: Recipe, target: str) -> tuple[Fault, str, dict[str, str]] | None:
    """Return a fault, the package to move, and the versions of a platform that has the fault."""
    for platform in recipe.targets[target].platforms:
        versions, on_cpu = recipe.pins(target, platform), recipe.pins("cpu", platform)
        for package, fault in _faulty_packages(versions).items():
            if package not in on_cpu:  # those were tested as they are
                return fault, package, versions
    return None


def _sound_releases(package: str, versions: Mapping[str, str], index: ReleaseCache) -> list[str]:
    """Return the nearest releases with no such fault. Later ones, which have the repair, lead."""
    usable = (x.version for x in index.all_releases(package).values() if not x.is_yanked)
    sound = [
        version
        for version in sorted(usable, key=Version)
        if not Version(version).is_prerelease
        if package not in _faulty_packages({**versions, package: version})
    ]
    later = [version for version in sound if Version(version) > Version(versions[package])]
    earlier = [version for version in reversed(sound) if version not in later]
    return [*later[:_REACH], *earlier[:_REACH]]


def _pinned(
    recipe: Recipe, conda: Conda, target: str, package: str, version: str, index: ReleaseCache
) -> Target:
    """Return the target solved again on each of its platforms, with one version changed."""
    old = recipe.targets[target]
    kept = (each for each in old.pypi if not each.startswith(f"{package}=="))
    new = replace(old, pypi=(*kept, f"{package}=={version}"))
    request = replace(recipe, targets={target: new}).request_for(target)
    locks = {
        platform: locking.solve(
            request,
            platform,
            conda[platform],
            recipe.pins(target, platform) | {package: version},
            index,
        )
        for platform in old.platforms
    }
    found = _target(locks, {platform: recipe.pins("cpu", platform) for platform in locks})
    return replace(new, platforms=found.platforms, versions=found.versions)


def _target(locks: Mapping[str, PlatformLock], cpu: Mapping[str, Mapping[str, str]]) -> Target:
    """Keep the versions that the CPU lacks: the first platform's, and what differs elsewhere."""

    def own(platform: str, known: Mapping[str, str]) -> dict[str, str]:
        known = {**cpu.get(platform, {}), **known}
        return {n: v for n, v in locks[platform].wheel_versions.items() if known.get(n) != v}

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
            conda, versions = cpu.on(platform).conda, cpu.on(platform).wheel_versions
            try:
                locks[platform] = locking.solve(request, platform, conda, versions, index)
            except Refused:
                return unsolved
            except Conflict as conflict:
                if platform == wanted[0]:
                    reason = f"It does not solve: {short(conflict.cause)}."
                    break
        if locks:
            found = _target(locks, {name: cpu.on(name).wheel_versions for name in locks})
            return replace(unsolved, platforms=found.platforms, versions=found.versions)
    return reason
