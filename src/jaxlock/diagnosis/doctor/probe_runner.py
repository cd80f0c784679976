"""Runs steps in the examined environment, in a child that may crash or hang."""

import json
import re
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from jaxlock._util import process
from jaxlock._util.console import short
from jaxlock.environment import Environment
from jaxlock.environment.isolation import run_python

Step = tuple[str, str]
"""A function of the probe, and its argument."""

JAX: tuple[Step, ...] = (("load", "jax"), ("compute", ""))

_PROBE = Path(__file__).with_name("probe.py")
_MOST_RESTARTS = 3


@dataclass(frozen=True)
class StepResult:
    printed: str = ""
    error: str = ""
    """The traceback, if it raised."""
    ended: str = ""
    """How the process ended, if it never came back: `hangs...` or `crashes...`."""
    answer: tuple[str, ...] = ()

    @property
    def failed(self) -> bool:
        return bool(self.error or self.ended)

    @property
    def output(self) -> str:
        return self.printed + self.error

    @property
    def last_line(self) -> str:
        return short(self.error.strip().rpartition("\n")[2])

    @property
    def how(self) -> str:
        """How it failed, as the end of a sentence."""
        return self.ended or f"fails with {self.last_line}"


def run(
    env: Environment, steps: Sequence[Step], timeout: float, variables: Mapping[str, str] = {}
) -> dict[Step, StepResult]:
    """Run the steps. After a crash the rest get a new process, unless JAX itself crashed."""
    outcomes: dict[Step, StepResult] = {}
    for _ in range(_MOST_RESTARTS):
        left = [step for step in steps if step not in outcomes]
        if not left or any(outcomes[step].ended for step in JAX if step in outcomes):
            break
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            (plan := Path(folder, "steps.json")).write_text(json.dumps(left))
            (log := Path(folder, "output")).touch()
            limit, arguments = timeout * (len(left) + 1), (_PROBE, str(timeout), plan, log)
            finished = run_python(env.python, "-B", *arguments, timeout=limit, overrides=variables)
            output = finished.output + log.read_text("utf-8", "replace")
        *parts, rest = re.split(r'\njaxlock:(\{"answer".*)\n', output)
        for step, printed, said in zip(
            left, parts[::2], map(json.loads, parts[1::2]), strict=False
        ):
            outcomes[step] = StepResult(printed, said["error"], answer=tuple(said["answer"] or ()))
        if unanswered := left[len(parts) // 2 :]:
            outcomes[unanswered[0]] = StepResult(rest, ended=_ending(finished, rest, timeout))
    return outcomes


def jax_starts(outcomes: Mapping[Step, StepResult]) -> bool:
    return not any(outcomes.get(step, StepResult()).failed for step in JAX)


def _ending(finished: process.Finished, printed: str, timeout: float) -> str:
    if finished.timed_out or re.search(r"(?m)^Timeout \(", printed):
        return f"hangs: it had not finished after {timeout:g} s"
    if finished.status < 0:
        return f"crashes ({signal.strsignal(-finished.status)})"
    return f"ends the process, with status {finished.status}"
