"""Finds what in this shell's XLA_FLAGS keeps JAX from starting."""

import os
from collections.abc import Mapping
from dataclasses import replace

from jaxlock.diagnosis import flag_advice
from jaxlock.diagnosis.doctor import probe_runner
from jaxlock.diagnosis.doctor.probe_runner import Step, StepResult
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import Unset
from jaxlock.diagnosis.stack import Stack
from jaxlock.measured import xla_flags
from jaxlock.measured.xla_flags import VARIABLE


def refused(
    stack: Stack, outcomes: Mapping[Step, StepResult]
) -> tuple[list[Finding], dict[str, str]]:
    """Return the errors, and the variables with which JAX is to be tried again."""
    value, jaxlib = os.environ.get(VARIABLE), stack.versions.get("jaxlib")
    if not value or not jaxlib or probe_runner.jax_starts(outcomes):
        return [], {}
    log = "".join(outcomes[step].output for step in probe_runner.JAX if step in outcomes)
    if xla_flags.split(value):
        refusals, fix = flag_advice.corrected(value, jaxlib, log)
        return [replace(flag_advice.finding(x), remedy=fix) for x in refusals], {VARIABLE: fix.keep}
    if "to read flags for environment variable" in log:
        return [replace(flag_advice.not_flags(value), remedy=Unset(VARIABLE))], {VARIABLE: ""}
    in_file = (xla_flags.explained(flag, jaxlib) for flag in xla_flags.named_as_unknown(log))
    way = f"The flag is in the file that {VARIABLE} names."
    return [flag_advice.finding(each).with_ways(way) for each in in_file], {VARIABLE: ""}
