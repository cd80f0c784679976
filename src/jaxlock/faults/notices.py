"""What users are told about the faults of a lock: those with no cure, and unsupported GPUs."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from jaxlock import faults
from jaxlock.faults import Case
from jaxlock.record import Record


def _names(cases: Iterable[Case]) -> str:
    return ", ".join(case.fault.name for case in cases)


def settings(fixes: Iterable[str]) -> str:
    """Return the fixes as one would type them before a command."""
    variables = faults.as_variables(fixes).items()
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in variables)


def settings_by_backend(fixes: Iterable[tuple[str, str]]) -> list[str]:
    """Return rows with the settings for each backend, given pairs of a backend and a fix.

    They stay apart because XLA_FLAGS reaches every backend, and a GPU may need a pass that the
    CPU's fix turns off.
    """
    grouped: dict[str, list[str]] = {}
    for backend, fix in fixes:
        grouped.setdefault(backend, []).append(fix)
    return [f"  for work on the {x.upper()}: {settings(own)}" for x, own in grouped.items()]


def fixes_missing(cases: Sequence[Case], file: str = "This file") -> list[str]:
    """Return the warning for an export that cannot carry the fixes, if there are any."""
    if not (fixed := [case for case in cases if case.fix]):
        return []
    return [
        f"{file} cannot carry the fixes for known faults of this JAX ({_names(fixed)}). "
        "Install with jaxlock or pixi instead, or set this before Python starts:",
        *settings_by_backend((case.fault.backend, case.fix) for case in fixed),
    ]


def unsupported_gpus(cases: Iterable[Case]) -> list[str]:
    entries = (case.fault.entry for case in cases if case.fault.entry.refuse)
    return [f"This lock does not support these GPUs: {x.hardware}. {x.summary}" for x in entries]


def without_cure(cases: Iterable[Case]) -> list[Case]:
    return [case for case in cases if not (case.fix or case.fault.entry.refuse)]


def unmeasured(versions: Mapping[str, str]) -> list[str]:
    """Return a note if the ledger's programs have not run on this JAX, but on an older one."""
    if not (before := faults.stand_in_release(versions)):
        return []
    return [
        f"Known faults were not measured on jax {versions['jax']}, so no fix applies to it. It may "
        f"have those of {before}: `jaxlock smoke` runs their programs."
    ]


def left_uncured(line: str, cases: Iterable[Case]) -> list[str]:
    """Return one note on those of a release's faults that have no cure, if there are any."""
    if not (left := without_cure(cases)):
        return []
    return [
        f"jax {line} has known faults that this lock does not cure: {_names(left)}. "
        f"`jaxlock list --faults --line {line}` says what they are and how to avoid them."
    ]


def uncured(record: Record) -> list[str]:
    return left_uncured(record.line, faults.in_record(record))
