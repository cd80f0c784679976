"""Chooses the known faults' programs for a smoke run, and interprets their results."""

import fnmatch
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from jaxlock import faults
from jaxlock.environment import Environment
from jaxlock.faults import Case, ledger, notices, package, plugin
from jaxlock.faults.ledger import Fault
from jaxlock.hardware import Gpu
from jaxlock.smoke.result import Result

#: Holds the plan, as JSON, for smoke_tests/faults/test_ledger.py.
VARIABLE = "JAXLOCK_SMOKE_FAULTS"


def program_test(fault: Fault) -> str:
    return f"faults/test_ledger.py::test_program_is_right[{fault.name}]"


def program(fault: Fault, seconds: float, may_be_unable: bool) -> dict[str, Any]:
    """Return one program's part of the plan."""
    fields = {"file": fault.program, "backend": fault.backend, "error": fault.entry.error}
    return fields | {"seconds": seconds, "may_be_unable": may_be_unable}


def explains(fault: Fault, test: str) -> bool:
    """Whether this is the fault's own test, or a numerical program that it is known to fail."""
    name = test.partition("[")[2].removesuffix("]") if test.startswith("numerics/") else ""
    patterns = fault.entry.numerics
    return test == program_test(fault) or any(fnmatch.fnmatchcase(name, x) for x in patterns)


class Expectations:
    """What the ledger says of one environment."""

    def __init__(self, env: Environment, gpus: Iterable[Gpu]) -> None:
        self._gpus = [gpu.architecture for gpu in gpus]
        self._ledger, self._applied = ledger.shipped(), package.applied_in(env)
        self._versions = env.versions()
        self._release = faults.measured_release(self._versions)
        cases = faults.in_versions(self._versions)
        self._cases = {x.fault.name: x for x in (*cases, *self._inherited())}

    def _inherited(self) -> list[Case]:
        """Return the faults assumed for an unmeasured release: its predecessor's, unfixed."""
        before = faults.stand_in_release(self._versions)
        return [Case(x.fault) for x in faults.in_versions({"jax": before})] if before else []

    def plan(self, seconds: float) -> dict[str, Mapping[str, Any]]:
        backends, every = faults.backends_of(self._versions), self._ledger.faults.values()
        relevant = [fault for fault in every if fault.backend in backends]
        return {
            "programs": {
                fault.name: program(fault, seconds, self._may_be_unable(fault))
                for fault in relevant
                if self._is_worth_running(fault)
            },
            "holds": {x.name: {"found": self._unheld(x)} for x in relevant if x.entry.hold},
        }

    def _is_worth_running(self, fault: Fault) -> bool:
        """Whether to run its program. Timings are slow and noisy, so they only test a fix."""
        case = self._cases.get(fault.name)
        return fault.entry.kind != "slow" or bool(case and case.fix)

    def _may_be_unable(self, fault: Fault) -> bool:
        measured = self._ledger.measurements.faults.get(fault.name)
        if measured and self._release:
            return self._release in measured.unable
        return True

    def _unheld(self, fault: Fault) -> str:
        on_these_gpus = not self._gpus or any(map(fault.affects, self._gpus))
        if fault.name not in self._cases or not on_these_gpus:
            return ""
        names = dict.fromkeys(name for table in fault.entry.reported for name in table)
        found = ", ".join(f"{x} {self._versions[x]}" for x in names if x in self._versions)
        return f"{found} has a known fault. {fault.entry.summary} {fault.entry.hold}"

    def judged(self, result: Result) -> Result:
        """Mark a failure as a known fault if it has no fix, or else add the fix to it."""
        cases = [x for x in self._cases.values() if explains(x.fault, result.test)]
        if result.outcome != "failed" or not cases:
            return result
        if lacking := [x for x in cases if x.fix and x.fault.name not in self._applied]:
            settings = notices.settings(x.fix for x in lacking)
            how = f"To fix it, run `jaxlock install` or set {settings}"
            how = how if plugin.fixes_are_on() else f"{plugin.FIXES_VARIABLE} turns its fix off."
            known = f"This is the known fault {lacking[0].fault.name}. {how}"
            return replace(result, message=f"{result.message}\n{known}")
        uncured = next((x for x in notices.without_cure(cases) if not x.hold), None)
        return replace(result, outcome="fault", fault=uncured.fault.name) if uncured else result
