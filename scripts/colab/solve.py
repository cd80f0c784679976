"""Solves a line against a Colab runtime, changing as little as it can."""

import contextlib
import re
from dataclasses import dataclass, replace

from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import parse_wheel_filename

from jaxlock import sealed
from jaxlock.errors import JaxlockError
from jaxlock.record import Record, Wheel, name_in, numbers
from jaxlock.registry import index, sources
from jaxlock.registry.http import Client
from scripts import uv
from scripts.colab.overlay import Overlay
from scripts.colab.runtime import PLATFORM, Kind, Rules, Runtime, matching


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
    pinned_there = (pattern for pins in rules.stand_ins.values() for pattern in pins)
    frozen = {n: theirs[n] for n in matching(theirs, [*rules.protected, *pinned_there])}
    fixed = frozen | {n: ours[n] for n in matching(ours, rules.from_line)}
    # Naming all of Colab's packages makes their bounds count. A hold cannot move a frozen one.
    stack = [r for r in record.request.pypi if name_in(r) not in frozen]
    wanted = [*theirs, *uv.pins(fixed), *stack]
    solver = uv.Solver(runtime.python, runtime.glibc, ours | theirs)
    try:
        versions = solver.versions(wanted)
    except uv.Conflict as conflict:
        return replace(overlay, conflict=re.sub(r".*?(?=Because)", "", str(conflict), count=1))
    # What has to move goes to the last patch of the nearest series, not to the newest release.
    if moved := [n for n in theirs if versions[n] != theirs[n] and n not in fixed]:
        nearest = replace(solver, preferred={n: v for n, v in versions.items() if n not in moved})
        floors = (f"{n}>={theirs[n]}" for n in moved if numbers(versions[n]) > numbers(theirs[n]))
        lowest = nearest.versions([*wanted, *floors], "--resolution=lowest-direct")
        series = ("{}=={}.{}.*".format(n, *numbers(lowest[n]), 0) for n in moved)
        versions = nearest.versions([*wanted, *series])
    # Colab leaves some needs of its own packages unmet, and those are not ours to fill.
    needed = {*theirs, *replace(solver, preferred=versions).versions(stack)}
    changed = {n: v for n, v in sorted(versions.items()) if n in needed and theirs.get(n) != v}
    return replace(
        overlay,
        wheels=tuple(wheel_for(n, v, runtime) for n, v in changed.items()),
        replaces={n: theirs[n] for n in changed if n in theirs},
        restart=tuple(n for n in changed if n in theirs and n in runtime.loaded),
    )


def wheel_for(name: str, version: str, runtime: Runtime) -> Wheel:
    """The file that pip takes there."""
    systems = [f"manylinux_2_{n}_x86_64" for n in range(numbers(runtime.glibc)[1], 4, -1)]
    systems.insert(systems.index("manylinux_2_16_x86_64"), "manylinux2014_x86_64")
    python, abi = numbers(runtime.python), "cp" + runtime.python.replace(".", "")
    tags = [*cpython_tags(python, [abi], systems), *compatible_tags(python, abi, systems)]
    with contextlib.closing(Client(sources.public().for_wheels)) as client:
        links = index.links(client, index.project_page(sources.default_index(), name))
        release = [x for x in links if x.filename.endswith(".whl") and f"-{version}-" in x.filename]
        for tag in tags:
            for link in release:
                if tag in parse_wheel_filename(link.filename)[3] and link.sha256:
                    size = client.size(link.address)
                    return Wheel(name, version, link.filename, link.sha256, size)
    raise JaxlockError(f"{name} {version} has no wheel for Colab", "Hold it back in envs/lines/.")
