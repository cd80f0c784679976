"""Brings a line's Colab files up to date, solving and proving only what is stale."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from jaxlock import platforms
from jaxlock.console import say
from jaxlock.errors import JaxlockError
from jaxlock.record import Record
from scripts import prove
from scripts.colab import replica, solve
from scripts.colab.overlay import Overlay
from scripts.colab.runtime import PLATFORM, TARGETS, Kind
from scripts.repository import Repository


def wanted(
    line: str, records: Mapping[str, Record], repository: Repository
) -> dict[tuple[str, Kind], str]:
    """The digest of the inputs of each overlay that envs/ asks for, by runtime and kind."""
    envs = repository.envs
    return {
        (name, kind): solve.inputs(records[target], envs.colab, envs.runtimes[name])
        for name in envs.lines[line].colab
        for kind, target in TARGETS.items()
        if target in records
    }


def proven(overlay: Overlay, suite: str) -> bool:
    return bool(overlay.conflict or (overlay.replica and overlay.replica.suite == suite))


def overlays(
    line: str, records: Mapping[str, Record], old: Sequence[Overlay], repository: Repository
) -> tuple[Overlay, ...]:
    envs, known, found = repository.envs, {(o.runtime, o.kind, o.inputs): o for o in old}, []
    for (name, kind), inputs in wanted(line, records, repository).items():
        if not (overlay := known.get((name, kind, inputs))):
            overlay = solve.solve(
                records[TARGETS[kind]], envs.colab, name, envs.runtimes[name], kind
            )
            changes = ", ".join(f"{w.name} {w.version}" for w in overlay.wheels)
            say(f"{line}/{overlay.path}: {changes or f'does not fit: {overlay.conflict}'}")
        found.append(
            overlay if proven(overlay, repository.suite) else _proved(line, overlay, repository)
        )
    return tuple(found)


def _proved(line: str, overlay: Overlay, repository: Repository) -> Overlay:
    if platforms.current() != PLATFORM:
        raise JaxlockError(f"{line}/{overlay.path} needs proving", f"Run this on {PLATFORM}.")
    bare = replace(overlay, replica=None)
    shown = prove.remembered(bare, repository, lambda: replica.proof(line, bare, repository))
    return replace(overlay, replica=shown)
