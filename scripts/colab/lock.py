"""Brings a line's Colab files up to date, solving and proving only what is stale."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from jaxlock import platforms
from jaxlock._util.console import say
from jaxlock.errors import JaxlockError
from jaxlock.evidence import Proof, lacking_code
from jaxlock.export.colab import solve
from jaxlock.export.colab.overlay import Overlay, path_of
from jaxlock.export.colab.runtime import PLATFORM, TARGETS, Kind, Rules
from jaxlock.record import Record
from jaxlock.registry.refusal import Refused
from scripts.colab import replica
from scripts.pipeline import proofs
from scripts.pipeline.refusals import Refusal
from scripts.pipeline.repository import Repository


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


def proven(overlay: Overlay) -> bool:
    return bool(overlay.conflict or overlay.replica)


def lacking_gpus(overlay: Overlay, rules: Rules) -> dict[str, list[str]]:
    """Return each of Colab's GPUs for which the replica lacked code, with the libraries."""
    shown = overlay.replica or Proof("locked")
    return {name: x for name, gpu in rules.gpus.items() if (x := lacking_code(shown, gpu))}


def overlays(
    line: str, records: Mapping[str, Record], old: Sequence[Overlay], repository: Repository
) -> tuple[tuple[Overlay, ...], dict[str, Refusal]]:
    """Return the overlays, and by path those that a refused package has left as they were."""
    known, found, refused = {(o.runtime, o.kind): o for o in old}, [], {}
    for (name, kind), inputs in wanted(line, records, repository).items():
        overlay = known.get((name, kind))
        try:
            if not (overlay and overlay.inputs == inputs and proven(overlay)):
                overlay = _made(line, records[TARGETS[kind]], name, kind, repository)
        except Refused as error:
            refused[path_of(name, kind)] = Refusal(inputs, error.names)
        found += [overlay] if overlay else []
    return tuple(found), refused


def _made(line: str, record: Record, name: str, kind: Kind, repository: Repository) -> Overlay:
    envs = repository.envs
    overlay = solve.solve(record, envs.colab, name, envs.runtimes[name], kind)
    changes = ", ".join(f"{w.name} {w.version}" for w in overlay.wheels)
    say(f"{line}/{overlay.path}: {changes or f'does not fit: {overlay.conflict}'}")
    return overlay if proven(overlay) else _proved(line, overlay, repository)


def _proved(line: str, overlay: Overlay, repository: Repository) -> Overlay:
    if platforms.current() != PLATFORM:
        raise JaxlockError(f"{line}/{overlay.path} needs proving", f"Run this on {PLATFORM}.")
    shown = proofs.remembered(overlay, repository, lambda: replica.proof(line, overlay, repository))
    return replace(overlay, replica=shown)
