"""Describes the tasks of a job, and how their environments differ."""

import collections
import socket
from collections.abc import Sequence
from dataclasses import dataclass

from jaxlock.cluster.layout import Layout
from jaxlock.environment import Environment, conda_packages
from jaxlock.smoke import suite


@dataclass(frozen=True)
class Member:
    rank: int
    size: int
    host: str
    traits: dict[str, str]
    """What must be the same on every task: each package's version, and a few more."""

    def __str__(self) -> str:
        return f"rank {self.rank} on {self.host}"


def describe(env: Environment, layout: Layout, platform: str) -> Member:
    conda = conda_packages((env.base or env).prefix)
    traits = {name: f"{meta.get('version')} {meta.get('build')}" for name, meta in conda.items()}
    traits |= env.versions()
    traits |= {
        "python": env.python_version,
        "platform": env.platform,
        "devices": platform,
        "smoke tests": suite.digest(stages=["distributed"]).removeprefix("sha256:")[:12],
    }
    return Member(layout.rank, layout.size, socket.gethostname(), traits)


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


def own_devices(me: Member, members: Sequence[Member], visible: int) -> list[int]:
    """Return this task's GPUs. The tasks of one host divide the visible GPUs among them."""
    neighbours = [member.rank for member in members if member.host == me.host]
    visible = max(visible, 1)
    share = max(visible // len(neighbours), 1)
    first = neighbours.index(me.rank) * share % visible
    return list(range(first, first + share))
