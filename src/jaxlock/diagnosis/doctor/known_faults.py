"""The ledger's faults that a stack has, and whether each is cured there."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from jaxlock import choose, faults
from jaxlock.catalog import Catalog
from jaxlock.diagnosis.finding import Finding, Severity, shell_path
from jaxlock.diagnosis.stack import Stack
from jaxlock.environment import RECORD_COPY
from jaxlock.faults import Case, notices, package, plugin
from jaxlock.hardware import Machine

State = Literal["cured", "curable", "uncured"]


@dataclass(frozen=True)
class KnownFault:
    name: str
    backend: str
    hardware: str
    summary: str
    state: State
    workaround: str


def _architectures(stack: Stack, machine: Machine | None) -> list[int]:
    """Return the machine's compute capabilities, or all of the family that a list names."""
    if machine:
        return [gpu.architecture for gpu in machine.gpus]
    return [*stack.gpu.capabilities] if stack.gpu else []


def _states(stack: Stack, machine: Machine | None) -> dict[State, list[Case]]:
    """Return the stack's faults by state, less those of other GPUs than the ones at hand."""
    cases, gpus = faults.in_versions(stack.versions), _architectures(stack, machine)
    if stack.env:
        applied = package.applied_in(stack.env) | faults.set_by_variables(cases)
    else:
        applied = {x.fault.name for x in cases if x.fix and package.NAME in stack.versions}
    found: dict[State, list[Case]] = {"curable": [], "uncured": [], "cured": []}
    for case in cases:
        fault = case.fault
        if fault.backend == "gpu" and gpus and not any(map(fault.affects, gpus)):
            continue
        state: State = "curable" if case.fix or case.hold else "uncured"
        found["cured" if fault.name in applied else state].append(case)
    return found


def listed(stack: Stack, machine: Machine | None) -> list[KnownFault]:
    return [
        KnownFault(x.name, x.backend, x.entry.hardware, x.entry.summary, state, x.entry.workaround)
        for state, cases in _states(stack, machine).items()
        for x in (case.fault for case in cases)
    ]


def findings(stack: Stack, machine: Machine | None) -> Iterator[Finding]:
    """Yield what the user can act on: an unsupported GPU, and the cures that are missing."""
    curable = _states(stack, machine)["curable"]
    if machine and (problem := choose.corruption(machine, faults.in_versions(stack.versions))):
        way = choose.way_around_corruption(machine, stack.jax, Catalog())
        yield Finding("error", "known_fault", f"This JAX {problem}.", "jaxlib", ways=(way,))
    if fixable := [case for case in curable if case.fix]:
        yield _fixes_missing(stack, fixable)
    for case in (case for case in curable if not case.fix):
        message = f"{_described(case)} {case.hold}"
        yield Finding("warning", "known_fault", message, "jaxlib")


def _described(case: Case) -> str:
    return (
        f"Known fault {case.fault.name} ({case.fault.backend.upper()}): {case.fault.entry.summary}"
    )


def _fixes_missing(stack: Stack, cases: list[Case]) -> Finding:
    """It is an error in an environment of ours, which promises the fixes."""
    prefix = (stack.env.base or stack.env).prefix if stack.env else None
    severity: Severity = "warning"
    fix, way = f"export {notices.settings(cases)}", "Keep any XLA_FLAGS of your own beside these."
    if not plugin.fixes_are_on() and package.NAME in stack.versions:
        fix, way = f"unset {plugin.FIXES_VARIABLE}", "That variable turns their fixes off."
    elif prefix and (prefix / RECORD_COPY).exists():
        severity, fix = "error", f"jaxlock install {shell_path(str(prefix))}"
        way = "This environment lacks the package that cures them."
    message = " ".join(map(_described, cases))
    return Finding(severity, "known_fault", message, "jaxlib", fix=fix, ways=(way,))
