"""Describes the tasks of a job, and how their environments differ."""

import collections
import socket
from collections.abc import Sequence
from dataclasses import dataclass

from jaxlock import cpu_fallback
from jaxlock.cluster.layout import Layout
from jaxlock.environment import Environment, conda_packages
from jaxlock.errors import JaxlockError
from jaxlock.hardware import Machine
from jaxlock.smoke import runner, suite


@dataclass(frozen=True)
class Member:
    rank: int
    size: int
    host: str
    traits: dict[str, str]
    """What must be the same on every task: each package's version, and a few more."""
    gpus: tuple[str, ...] = ()
    """A name for each GPU that the task sees, in CUDA's order, which no other GPU has."""
    obstacle: str | None = None
    """Why the task cannot run the tests."""

    def __str__(self) -> str:
        return f"rank {self.rank} on {self.host}"


def describe(env: Environment, layout: Layout, machine: Machine, require_device: bool) -> Member:
    """Describe this task. One that has no device still connects, so that the report can name it."""
    platform, obstacle, host = "cpu", None, socket.gethostname()
    try:
        cpu_fallback.refuse_to_test(machine, env)
        platform = runner.platform_for(env.target(), machine, require_device)
    except JaxlockError as error:
        obstacle = f"{error}\n{error.tip}"
    gpus = machine.gpus if platform == "gpu" else ()
    if any(gpu.is_mig_instance for gpu in gpus):
        obstacle = "NCCL does not work on MIG instances.\nAsk for whole GPUs."
    # Where the driver gives no UUID, an index is all there is.
    names = tuple(f"{host} {gpu.uuid}" if gpu.uuid.isdecimal() else gpu.uuid for gpu in gpus)
    conda = conda_packages((env.base or env).prefix)
    traits = {name: f"{meta.get('version')} {meta.get('build')}" for name, meta in conda.items()}
    traits |= env.versions()
    traits |= {
        "python": env.python_version,
        "platform": env.platform,
        "devices": platform,
        "smoke tests": suite.digest(stages=["distributed"]).removeprefix("sha256:")[:12],
    }
    return Member(layout.rank, layout.size, host, traits, names, obstacle)


def differences(members: Sequence[Member]) -> dict[int, list[str]]:
    """Return, by rank, how each task differs from the majority. The lowest rank wins a tie."""
    found: dict[int, list[str]] = {}
    for name in sorted({name for member in members for name in member.traits}):
        values = [member.traits.get(name, "(none)") for member in members]
        usual, count = collections.Counter(values).most_common(1)[0]
        others = f"{members[values.index(usual)]}" + (f" and {count - 1} more" if count > 1 else "")
        for member, value in zip(members, values, strict=True):
            if value != usual:
                found.setdefault(member.rank, []).append(f"{name} {value}, not {usual} as {others}")
    return found


def own_devices(me: Member, members: Sequence[Member]) -> list[int]:
    """Return CUDA's numbers for this task's GPUs. Only GPUs that several see are shared out."""
    members = [member for member in members if not set(me.gpus).isdisjoint(member.gpus)]
    by_viewers: dict[tuple[int, ...], list[str]] = {}
    for gpu in me.gpus:
        viewers = tuple(member.rank for member in members if gpu in member.gpus)
        by_viewers.setdefault(viewers, []).append(gpu)
    own = []
    for viewers, gpus in by_viewers.items():
        # Every task must cut the list alike, so it is in the order that the first of them has.
        gpus.sort(key=next(member for member in members if member.rank == viewers[0]).gpus.index)
        place = viewers.index(me.rank)
        own += gpus[place * len(gpus) // len(viewers) : (place + 1) * len(gpus) // len(viewers)]
    return sorted(map(me.gpus.index, own))


def obstacles(members: Sequence[Member]) -> dict[int, str]:
    """Return, by rank, why a task cannot take part. Each needs as many GPUs as the others."""
    found = {member.rank: member.obstacle for member in members if member.obstacle}
    counts = {x.rank: len(own_devices(x, members)) for x in members if x.gpus}
    most = max(counts.values(), default=0)
    for rank, count in () if found else counts.items():
        if count < most:
            found[rank] = (
                f"It gets {count} of the GPUs, and another task gets {most}.\n"
                "Give each host as many working GPUs, and a number of tasks that divides them."
            )
    return found
