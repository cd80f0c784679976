"""The ledger's faults that a stack has, and whether each is cured there.

Nearly every release has some, so they are listed apart from the findings on skew.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from jaxlock import choose, faults
from jaxlock.catalog import Catalog
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import Restore
from jaxlock.diagnosis.stack import Stack
from jaxlock.environment import RECORD_COPY
from jaxlock.faults import package, plugin
from jaxlock.hardware import Machine

State = Literal["curable", "uncured", "cured"]


@dataclass(frozen=True)
class KnownFault:
    name: str
    backend: str
    hardware: str
    summary: str
    state: State
    fix: str | None
    hold: str | None
    workaround: str | None


def _architectures(stack: Stack, machine: Machine | None) -> list[int]:
    """Return the machine's compute capabilities, or all of the family that a list names."""
    if machine:
        return [gpu.architecture for gpu in machine.gpus]
    return [*stack.gpu.capabilities] if stack.gpu else []


def listed(stack: Stack, machine: Machine | None) -> Iterator[KnownFault]:
    """Yield the stack's faults, less those of other GPUs than the ones at hand."""
    cases, gpus = faults.in_versions(stack.versions), _architectures(stack, machine)
    if stack.env:
        applied = package.applied_in(stack.env) | faults.set_by_variables(cases)
    else:
        applied = {x.fault.name for x in cases if x.fix and package.NAME in stack.versions}
    for case in cases:
        fault, entry = case.fault, case.fault.entry
        if fault.backend == "gpu" and gpus and not any(map(fault.affects, gpus)):
            continue
        lacking: State = "curable" if case.fix or case.hold else "uncured"
        state: State = "cured" if fault.name in applied else lacking
        cures = case.fix or None, case.hold or None, entry.workaround or None
        yield KnownFault(fault.name, fault.backend, entry.hardware, entry.summary, state, *cures)


def errors(stack: Stack, machine: Machine | None, known: list[KnownFault]) -> Iterator[Finding]:
    """Yield an error for an unsupported GPU, and for a jaxlock environment that lacks its fixes."""
    if machine and (problem := choose.corruption(machine, faults.in_versions(stack.versions))):
        way = choose.way_around_corruption(machine, stack.jax, Catalog())
        yield Finding("error", "known_fault", f"This JAX {problem}.", "jaxlib", ways=(way,))
    prefix = (stack.env.base or stack.env).prefix if stack.env else None
    lacking = ", ".join(each.name for each in known if each.state == "curable" and each.fix)
    if lacking and prefix and (prefix / RECORD_COPY).exists() and plugin.fixes_are_on():
        message = f"This environment lacks the fixes for known faults of its JAX: {lacking}."
        yield Finding("error", "known_fault", message, "jaxlib", remedy=Restore(str(prefix)))
