"""From a project's versions to its exact files, on each target and platform of its line."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from jaxlock.project import conda as from_conda
from jaxlock.project import terms as project_terms
from jaxlock.project.library import Registry
from jaxlock.project.terms import Terms
from jaxlock.record import PlatformLock, Record, Wheel
from jaxlock.registry import releases
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.refusal import Refused
from jaxlock.resolver import Conflict, Resolution, pins


def on_platform(
    terms: Terms,
    base: Record,
    platform: str,
    found: Resolution,
    registry: Registry,
    known: Iterable[Wheel] = (),
) -> PlatformLock:
    """The index is asked for the files that are neither the line's nor `known`."""
    lock, system = base.on(platform), project_terms.system_of(base, platform, terms.python)
    lines_own = lock.wheels if terms.python == base.request.python else ()
    own = {(wheel.name, wheel.version): wheel for wheel in (*known, *lines_own)}

    def file(name: str) -> Wheel:
        version = found.versions[name]
        if (name, version) in own:
            return own[name, version]
        release = registry.every(name)[version]
        if not (link := release.wheel_for(system) or release.source):
            raise Conflict(f"{name} {version} has no wheel for {platform}")
        wheel = releases.locked(name, version, link, registry.sources)
        return replace(wheel, requires=tuple(found.needs.get(name, ())))

    conda = from_conda.packages(base, system, registry.sources, found.versions)
    supplied = {
        name
        for name in from_conda.importable(conda)
        if name in from_conda.INSTALLERS or base.request.from_conda
    }
    names = sorted(found.versions.keys() - supplied)
    return PlatformLock(conda, tuple(in_parallel(file, names)))


def record(terms: Terms, base: Record, locks: Mapping[str, PlatformLock]) -> Record:
    built = {wheel.name for lock in locks.values() for wheel in lock.wheels if wheel.is_source}
    request = replace(
        base.request,
        python=terms.python,
        pypi=(*base.request.pypi, *(r for r in terms.requirements if "://" not in r)),
        cutoff=terms.cutoff,
        from_source=tuple(sorted(built)),
    )
    return replace(base, request=request, platforms=dict(locks))


def everywhere(
    terms: Terms,
    bases: Iterable[Record],
    settled: Mapping[str, str],
    registry: Registry,
    previous: Mapping[str, Record],
) -> tuple[dict[str, Record], list[str]]:
    """The records that can have the settled versions, and a note on each that cannot."""
    same = replace(terms, constraints=(*terms.constraints, *pins(_portable(settled))))
    unlocked: dict[str, list[str]] = {}

    def lock(job: tuple[Record, str]) -> PlatformLock | str:
        base, platform = job
        old = previous.get(base.target)
        before = project_terms.libraries(old.platforms.get(platform) if old else None)
        known = _accelerator_wheels([base, old], platform, terms.python, settled)
        for own in (False, True) if base.target.startswith("cuda") else (False,):
            try:
                found = project_terms.resolve(
                    same,
                    base,
                    platform,
                    registry.sources,
                    {**before, **settled},
                    own_accelerator=own,
                    known=known,
                )
                return on_platform(terms, base, platform, found, registry, known)
            except Refused as refused:
                if base.target == "cpu":
                    raise
                return str(refused)
            except Conflict as conflict:
                problem = conflict.cause
                if other := re.search(r"nvidia-\w+-cu(\d+)<0", str(conflict)):
                    problem = (
                        f"a dependency brings CUDA {other[1]}; --target may find one that does not"
                    )
        return problem

    jobs = [(base, platform) for base in bases for platform in base.platforms]
    found: dict[str, dict[str, PlatformLock]] = {}
    for (base, platform), outcome in zip(jobs, in_parallel(lock, jobs), strict=True):
        if base.target != "cpu" and platform not in found.get("cpu", {}):
            continue
        if isinstance(outcome, str):
            unlocked.setdefault(outcome, []).append(f"{base.target} on {platform}")
        else:
            found.setdefault(base.target, {})[platform] = outcome
    notes = [f"No lock for {', '.join(where)}: {why}." for why, where in unlocked.items()]
    by_target = {base.target: base for base, _ in jobs}
    return {t: record(terms, by_target[t], locks) for t, locks in found.items()}, notes


def _accelerator_wheels(
    records: Iterable[Record | None], platform: str, python: str, on_cpu: Collection[str]
) -> list[Wheel]:
    """Return what a target adds to the CPU's packages, from the first record for this Python.

    Taking these from a record gives the same lock on an index that refuses them.
    """
    for record in filter(None, records):
        suits = record.request.python == python and platform in record.platforms
        if suits and record.target != "cpu":
            return [wheel for wheel in record.on(platform).wheels if wheel.name not in on_cpu]
    return []


def moved(before: Mapping[str, Record], after: Mapping[str, Record]) -> dict[str, list[str]]:
    """By target, the wheels that both have at different versions."""
    found: dict[str, list[str]] = {}
    for target in before.keys() & after.keys():
        locks = (
            (x, after[target].platforms.get(p, x)) for p, x in before[target].platforms.items()
        )
        changes = {
            f"{wheel.name} {new.versions[wheel.name]}"
            for old, new in locks
            for wheel in old.wheels
            if new.versions.get(wheel.name, wheel.version) != wheel.version
        }
        found |= {target: sorted(changes)} if changes else {}
    return dict(sorted(found.items()))


def _portable(versions: Mapping[str, str]) -> dict[str, str]:
    """torch's NVIDIA wheels follow torch, and on a CUDA target they must suit JAX too."""
    return {name: version for name, version in versions.items() if not name.startswith("nvidia")}
