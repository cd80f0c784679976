"""Solves a line against a Colab runtime, changing as little as it can."""

from dataclasses import dataclass, replace

from packaging.version import Version

from jaxlock._util import sealed
from jaxlock.errors import JaxlockError
from jaxlock.record import Record, Wheel, name_in, numbers
from jaxlock.registry import releases, sources
from jaxlock.resolve.messages import Conflict
from jaxlock.resolve.resolver import pins
from scripts.colab.overlay import Overlay
from scripts.colab.runtime import PLATFORM, Kind, Rules, Runtime, matching
from scripts.pipeline import uv


@dataclass(frozen=True)
class _Inputs:
    record: str
    rules: Rules
    runtime: Runtime


def inputs(record: Record, rules: Rules, runtime: Runtime) -> str:
    undated = replace(runtime, source="", date=None)  # type: ignore[arg-type]
    return sealed.digest(_Inputs(record.digest, rules, undated))


def solve(record: Record, rules: Rules, name: str, runtime: Runtime, kind: Kind) -> Overlay:
    overlay = Overlay(name, kind, inputs(record, rules, runtime))
    theirs = runtime.real(kind, rules)
    ours = {wheel.name: wheel.version for wheel in record.on(PLATFORM).wheels}
    pinned_there = (pattern for each in rules.stand_ins.values() for pattern in each)
    frozen = {n: theirs[n] for n in matching(theirs, [*rules.protected, *pinned_there])}
    fixed = frozen | {n: ours[n] for n in matching(ours, rules.from_line)}
    # Naming all of Colab's packages makes their bounds count. A hold cannot move a frozen one.
    stack = [r for r in record.request.pypi if name_in(r) not in frozen]
    wanted = [*theirs, *pins(fixed), *stack]
    solver = uv.linux_resolver(runtime.python, runtime.glibc, ours | theirs)
    try:
        versions = solver.resolve(wanted).versions
    except Conflict as conflict:
        return replace(overlay, conflict=str(conflict))
    # What has to move goes to the last patch of the nearest series, not to the newest release.
    if moved := [n for n in theirs if versions[n] != theirs[n] and n not in fixed]:
        nearest = replace(solver, preferred={n: v for n, v in versions.items() if n not in moved})
        floors = (f"{n}>={theirs[n]}" for n in moved if Version(versions[n]) > Version(theirs[n]))
        lowest = nearest.resolve([*wanted, *floors], "--resolution=lowest-direct").versions
        series = ("{}=={}.{}.*".format(n, *numbers(lowest[n]), 0) for n in moved)
        versions = nearest.resolve([*wanted, *series]).versions
    # Colab leaves some needs of its own packages unmet, and those are not ours to fill.
    needed = {*theirs, *replace(solver, preferred=versions).resolve(stack).versions}
    changed = {n: v for n, v in sorted(versions.items()) if n in needed and theirs.get(n) != v}
    return replace(
        overlay,
        wheels=tuple(wheel_for(n, v, runtime) for n, v in changed.items()),
        replaces={n: theirs[n] for n in changed if n in theirs},
        restart=tuple(n for n in changed if n in theirs and n in runtime.loaded),
    )


def wheel_for(name: str, version: str, runtime: Runtime) -> Wheel:
    """The file that pip takes there."""
    release = releases.of(name, sources.public(), every=True)[version]
    if link := release.wheel_for(releases.System(runtime.python, PLATFORM, runtime.glibc)):
        return replace(releases.locked(name, version, link, sources.public()), blake2b=None)
    raise JaxlockError(f"{name} {version} has no wheel for Colab", "Hold it back in envs/lines/.")
