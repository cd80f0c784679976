"""Runs steps in the examined environment, in a child that may crash or hang."""

import json
import os
import re
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from jaxlock import process
from jaxlock.environment import Environment
from jaxlock.smoke.runner import without_network

Step = tuple[str, str]
"""A function of the probe, and its argument."""

JAX: tuple[Step, ...] = (("load", "jax"), ("compute", ""))

_PROBE = Path(__file__).with_name("probe.py")
_MOST_RESTARTS = 3
# The CPU alone, and nothing that would make libtpu ask a metadata server.
NO_HARDWARE = {
    "JAX_PLATFORMS": "cpu",
    "JAX_PLATFORM_NAME": "cpu",
    "TPU_SKIP_MDS_QUERY": "1",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "TPU_WORKER_ID": "0",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "JAX_ENABLE_COMPILATION_CACHE": "false",
}


@dataclass(frozen=True)
class Outcome:
    printed: str = ""
    error: str = ""
    """The traceback, if it raised."""
    ended: str = ""
    """How the process ended, if it never came back: `hangs...` or `crashes...`."""
    answer: tuple[str, ...] = ()

    @property
    def failed(self) -> bool:
        return bool(self.error or self.ended)


def python(
    env: Environment, *arguments: str | Path, timeout: float, variables: Mapping[str, str] = {}
) -> process.Finished:
    """It writes no bytecode, starts in an empty folder and, where it can, has no network."""
    command = [*without_network(), env.python, "-B", *arguments]
    settings = os.environ | NO_HARDWARE | dict(variables)
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return process.run(command, env=settings, cwd=Path(folder), check=False, timeout=timeout)


def run(
    env: Environment, steps: Sequence[Step], timeout: float, variables: Mapping[str, str] = {}
) -> dict[Step, Outcome]:
    """After a crash the rest run in a new process, unless it was JAX itself that crashed."""
    outcomes: dict[Step, Outcome] = {}
    for _ in range(_MOST_RESTARTS):
        left = [step for step in steps if step not in outcomes]
        if not left or any(outcomes[step].ended for step in JAX if step in outcomes):
            break
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            (plan := Path(folder, "steps.json")).write_text(json.dumps(left))
            (log := Path(folder, "output")).touch()
            limit, arguments = timeout * (len(left) + 1), (_PROBE, str(timeout), plan, log)
            finished = python(env, *arguments, timeout=limit, variables=variables)
            output = finished.output + log.read_text("utf-8", "replace")
        *parts, rest = re.split(r'\njaxlock:(\{"answer".*)\n', output)
        for step, printed, said in zip(
            left, parts[::2], map(json.loads, parts[1::2]), strict=False
        ):
            outcomes[step] = Outcome(printed, said["error"], answer=tuple(said["answer"] or ()))
        if unanswered := left[len(parts) // 2 :]:
            outcomes[unanswered[0]] = Outcome(rest, ended=_ending(finished, rest, timeout))
    return outcomes


def _ending(finished: process.Finished, printed: str, timeout: float) -> str:
    if finished.timed_out or re.search(r"(?m)^Timeout \(", printed):
        return f"hangs: it had not finished after {timeout:g} s"
    if finished.status < 0:
        return f"crashes ({signal.strsignal(-finished.status)})"
    return f"ends the process, with status {finished.status}"
