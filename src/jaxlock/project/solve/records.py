"""From a project's versions to its exact files, on each target and platform of its line."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from jaxlock.candidates.package_index import PackageIndex
from jaxlock.project.settle import Settlement
from jaxlock.project.solve import accelerators, conda, inputs, line_packages, patching
from jaxlock.project.store import optional
from jaxlock.project.store.state import Project, State, Terms
from jaxlock.record import INSTALLERS, PlatformLock, Record, Wheel, importable, name_in, normalise
from jaxlock.registry import releases
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.refusal import Refused
from jaxlock.registry.releases import System
from jaxlock.requirement import parse
from jaxlock.resolve.messages import Conflict
from jaxlock.resolve.resolver import Resolution, pins

_OTHER_CUDA = "a dependency brings CUDA {}; --target may find one that does not"


def on_platform(
    terms: Terms,
    base: Record,
    platform: str,
    resolution: Resolution,
    index: PackageIndex,
    known: Iterable[Wheel] = (),
    old: Record | None = None,
) -> PlatformLock:
    """Return the files of a resolution. The index is asked only about those not known already.

    The project's `old` record keeps its files, though a later jaxlock may have relocked the line.
    """
    lock, system = base.on(platform), System.oldest(base, platform, terms.python)
    lines_own = lock.wheels if terms.python == base.request.python else ()
    if not (old and old.request.python == terms.python and platform in old.platforms):
        old = None
    kept = old.on(platform).wheels if old else ()
    own = {(wheel.name, wheel.version): wheel for wheel in (*known, *lines_own, *kept)}

    from_conda = importable(lock.conda)

    def file(name: str) -> Wheel:
        version = resolution.versions[name]
        needs = resolution.needs.get(name, [])
        if wheel := own.get((name, version)):
            return replace(wheel, requires=_requires(wheel, needs, from_conda))
        release = index.all_releases(name)[version]
        source = release.source if index.sources.may_build(name) else None
        if not (link := release.wheel_for(system) or source):
            raise Conflict(f"{name} {version} has no wheel for {platform}")
        wheel = releases.locked(name, version, link, index.sources)
        return replace(wheel, requires=tuple(sorted(needs)))

    of_line = {n: v for n, v in from_conda.items() if n not in INSTALLERS}
    packages = conda.packages(old or base, system, index.sources, of_line | resolution.versions)
    supplied = {x for x in importable(packages) if x in INSTALLERS or base.request.from_conda}
    names = sorted(resolution.versions.keys() - supplied)
    return PlatformLock(packages, tuple(in_parallel(file, names)))


def _requires(wheel: Wheel, needs: Collection[str], from_conda: Collection[str]) -> tuple[str, ...]:
    """Return what a known wheel needs here. Its line may have asked for other extras of it."""
    named = {each: normalise(name_in(each)) for each in wheel.requires}
    kept = [each for each, name in named.items() if name in needs or name in from_conda]
    return tuple(sorted([*kept, *{*needs}.difference(named.values(), [wheel.name])]))


def record(terms: Terms, base: Record, locks: Mapping[str, PlatformLock]) -> Record:
    built = {wheel.name for lock in locks.values() for wheel in lock.wheels if wheel.is_source}
    names = {name for lock in locks.values() for name in lock.versions}
    stack = base.request.pypi
    of_line = stack if terms.whole_line else line_packages.with_holds(stack, names)
    request = replace(
        base.request,
        python=terms.python,
        pypi=(*of_line, *(r for r in terms.requirements if "://" not in r)),
        cutoff=terms.cutoff,
        from_source=tuple(sorted(built)),
    )
    return replace(base, request=request, platforms=dict(locks))


def everywhere(
    terms: Terms,
    bases: Iterable[Record],
    settled: Mapping[str, str],
    index: PackageIndex,
    previous: Mapping[str, Record],
    recovered: Mapping[str, str] = {},
) -> tuple[dict[str, Record], list[str]]:
    """Return the records that can have the settled versions, and a note on each that cannot.

    Other packages keep their versions in the `previous` records, or else the `recovered` ones.
    So does one that a requirement with a marker gives another version on some platform.
    """
    marked = [parse(each, "") for each in terms.requirements if ";" in each]
    unlocked: dict[str, list[str]] = {}
    on_cpu: dict[str, Resolution] = {}

    def lock(job: tuple[Record, str]) -> PlatformLock | str:
        base, platform = job
        old = previous.get(base.target)
        before = inputs.libraries(old.platforms.get(platform) if old else None)
        known = _accelerator_wheels([base, old], platform, terms.python, settled)
        plain = on_cpu.get(platform) if base.target != "cpu" else None
        if plain and (resolution := accelerators.added_to(plain, terms, base, platform)):
            return on_platform(terms, base, platform, resolution, index, known, old)
        here = (each for each in marked if each.applies(platform, terms.python))
        apart = {x.name for x in here if x.name in settled and not x.allows(settled[x.package])}
        shared = {name: v for name, v in _portable(settled).items() if name not in apart}
        same = replace(terms, constraints=(*terms.constraints, *pins(shared)))
        preferred = {**recovered, **before, **{n: v for n, v in settled.items() if n not in apart}}
        for own in (False, True) if base.target.startswith("cuda") else (False,):
            try:
                resolution = inputs.resolve(
                    same, base, platform, index, preferred, own_accelerator=own, known=known
                )
                if base.target == "cpu":
                    on_cpu[platform] = resolution
                return on_platform(terms, base, platform, resolution, index, known, old)
            except Refused as refused:
                if base.target == "cpu":
                    raise
                return str(refused)
            except Conflict as conflict:
                problem = conflict.cause
                if cuda := conflict.other_cuda:
                    problem = _OTHER_CUDA.format(cuda)
        return problem

    jobs = [(base, platform) for base in bases for platform in base.platforms]
    first, rest = ([job for job in jobs if (job[0].target == "cpu") == x] for x in (True, False))
    outcomes = [*in_parallel(lock, first), *in_parallel(lock, rest)]
    locked: dict[str, dict[str, PlatformLock]] = {}
    for (base, platform), outcome in zip([*first, *rest], outcomes, strict=True):
        if base.target != "cpu" and platform not in locked.get("cpu", {}):
            continue
        if isinstance(outcome, str):
            unlocked.setdefault(outcome, []).append(f"{base.target} on {platform}")
        else:
            locked.setdefault(base.target, {})[platform] = outcome
    notes = [f"No lock for {', '.join(where)}: {why}." for why, where in unlocked.items()]
    by_target = {base.target: base for base, _ in jobs}
    return {t: record(terms, by_target[t], locks) for t, locks in locked.items()}, notes


def for_one_platform(plan: Settlement, bases: Sequence[Record], index: PackageIndex) -> Record:
    """Return the last base's target for the settlement's platform. The first base is the CPU's."""
    platform = plan.platform
    here = [replace(base, platforms={platform: base.on(platform)}) for base in bases]
    made, notes = everywhere(plan.terms, here, plan.versions, index, {})
    if bases[-1].target not in made:
        raise Conflict(" ".join(notes))
    return patching.applied(made[bases[-1].target], plan.patches, index.sources)


def lock_project(
    state: State,
    bases: Collection[Record],
    settled: Mapping[str, str],
    index: PackageIndex,
    old: Project | None,
) -> tuple[Project, list[str]]:
    """Return the project with its records and its optional sets', and notes on what has none."""
    previous, recovered = (old.records, old.recovered) if old else ({}, {})
    made, notes = everywhere(state.terms, bases, settled, index, previous, recovered)
    state = replace(state, targets=(*made,), target=state.target if state.target in made else None)
    if not (more := [each for listed in state.sets.values() for each in listed]):
        return Project(state, made), notes
    terms = replace(state.terms, requirements=(*dict.fromkeys([*state.terms.requirements, *more]),))
    possible = [
        replace(base, platforms={name: base.on(name) for name in made[base.target].platforms})
        for base in bases
        if base.target in made
    ]
    # What only some platforms have is not settled. It stays as the base or the old lock has it.
    before = (
        Project(old.state, made, old.optional).whole() if old and _same_reach(old, made) else made
    )
    whole, lacking = everywhere(terms, possible, settled, index, before, recovered)
    notes += (f"For the extras and groups: {note}" for note in lacking)
    return Project(state, made, {t: optional.beyond(whole[t], made[t]) for t in whole}), notes


def _same_reach(old: Project, made: Mapping[str, Record]) -> bool:
    pairs = ((record, made.get(target)) for target, record in old.optional.items())
    return all(new and record.platforms.keys() <= new.platforms.keys() for record, new in pairs)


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


def versions_in(records: Iterable[Record]) -> set[tuple[str, str]]:
    """Return the name and version of each Python package, on any platform of these records."""
    locks = (lock for record in records for lock in record.platforms.values())
    return {pair for lock in locks for pair in lock.python_packages.items()}


def moved(before: Mapping[str, Record], after: Mapping[str, Record]) -> dict[str, list[str]]:
    """Return, by target, the wheels that both have at different versions."""
    by_target: dict[str, list[str]] = {}
    for target in before.keys() & after.keys():
        now = after[target].platforms
        locks = ((x, now.get(name, x).versions) for name, x in before[target].platforms.items())
        pairs = ((x, new.get(x.name)) for old, new in locks for x in old.wheels)
        changes = {f"{wheel.name} {v}" for wheel, v in pairs if v not in (None, wheel.version)}
        if changes:
            by_target[target] = sorted(changes)
    return dict(sorted(by_target.items()))


def _portable(versions: Mapping[str, str]) -> dict[str, str]:
    """Return the versions that every target must share. NVIDIA's wheels differ between them."""
    return {name: version for name, version in versions.items() if not name.startswith("nvidia")}
