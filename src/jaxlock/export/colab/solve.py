"""Solves a line or a project against a Colab runtime, changing as little as it can."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from packaging.version import Version

from jaxlock._util import sealed
from jaxlock.errors import JaxlockError
from jaxlock.export.colab.overlay import Overlay
from jaxlock.export.colab.runtime import PLATFORM, Kind, Rules, Runtime, matching
from jaxlock.record import Record, Wheel, name_in, normalise, numbers
from jaxlock.registry import releases
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.sources import Sources, public
from jaxlock.resolve.messages import Conflict
from jaxlock.resolve.resolver import Resolver, pins


@dataclass(frozen=True)
class _Inputs:
    record: str
    rules: Rules
    runtime: Runtime


def inputs(record: Record, rules: Rules, runtime: Runtime) -> str:
    """Return a digest of what an overlay depends on.

    The GPUs are left out. A proof lists the architectures that it found, and so answers for any.
    """
    undated = replace(runtime, source="", date=None, others={})  # type: ignore[arg-type]
    return sealed.digest(_Inputs(record.digest, replace(rules, gpus={}), undated))


def solve(
    record: Record,
    rules: Rules,
    name: str,
    runtime: Runtime,
    kind: Kind,
    sources: Sources | None = None,
    more: Iterable[str] = (),
) -> Overlay:
    """Return the overlay for a record and `more` requirements, by default from public sources."""
    overlay, sources = Overlay(name, kind, inputs(record, rules, runtime)), sources or public()
    theirs, everything = runtime.real(kind, rules), runtime.everything(kind)
    ours = record.on(PLATFORM).wheel_versions
    frozen = frozen_in(runtime, kind, rules)
    fixed = {n: v for n, v in frozen.items() if n in theirs}
    fixed |= {n: ours[n] for n in matching(ours, rules.from_line)}
    # Naming all of Colab's packages makes their bounds count. A hold cannot move a frozen one.
    stack = [r for r in (*record.request.pypi, *more) if normalise(name_in(r)) not in frozen]
    wanted = [*theirs, *pins(fixed), *stack]
    solver = Resolver(
        releases.System(runtime.python, PLATFORM, runtime.glibc),
        sources,
        preferred=ours | {n: v for n, v in everything.items() if n in theirs or n not in frozen},
        excluded=frozen.keys() - theirs.keys(),
        from_source=[n for n in record.request.from_source if n not in everything],
    )
    try:
        versions = solver.resolve(wanted).versions
    except Conflict as conflict:
        return replace(overlay, conflict=str(conflict))
    # What has to rise goes to the last patch of the nearest series, not to the newest release.
    if risen := [n for n in theirs if Version(versions[n]) > Version(theirs[n]) and n not in fixed]:
        nearest = replace(solver, preferred={n: v for n, v in versions.items() if n not in risen})
        floors = (f"{n}>={theirs[n]}" for n in risen)
        lowest = nearest.resolve([*wanted, *floors], "--resolution=lowest-direct").versions
        series = ("{}=={}.{}.*".format(n, *numbers(lowest[n]), 0) for n in risen)
        versions = nearest.resolve([*wanted, *series]).versions
    # Colab lacks some dependencies of its own packages, and we do not add those.
    needed = {*theirs, *replace(solver, preferred=versions).resolve(stack).versions}
    changed = [n for n in sorted(needed & versions.keys()) if everything.get(n) != versions[n]]
    return replace(
        overlay,
        wheels=(*in_parallel(lambda n: wheel_for(n, versions[n], runtime, sources), changed),),
        replaces={n: everything[n] for n in changed if n in everything},
        restart=tuple(n for n in changed if n in theirs and n in runtime.loaded),
    )


def frozen_in(runtime: Runtime, kind: Kind, rules: Rules) -> dict[str, str]:
    """Return the versions that must not change: protected ones, Colab's builds and their pins."""
    everything = runtime.everything(kind)
    pinned_there = (pattern for each in rules.stand_ins.values() for pattern in each)
    names = matching(runtime.real(kind, rules), [*rules.protected, *pinned_there])
    names += (n for n, version in everything.items() if n in rules.stand_ins or "+" in version)
    return {name: everything[name] for name in names}


def wheel_for(name: str, version: str, runtime: Runtime, sources: Sources | None = None) -> Wheel:
    """Return the file that pip would install on this runtime."""
    sources, system = sources or public(), releases.System(runtime.python, PLATFORM, runtime.glibc)
    release = releases.look_up(name, sources, every=True)[version]
    if link := release.wheel_for(system) or release.source:
        return replace(releases.locked(name, version, link, sources), blake2b=None)
    raise JaxlockError(f"{name} {version} has no wheel for Colab", "Require another release of it.")
