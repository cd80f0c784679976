"""Runs one program of the ledger in a process of its own, since it may crash or hang."""

import multiprocessing
import os
import re
import runpy
import signal
import sys
import tempfile
from typing import Any

PROGRAMS = os.path.join(os.path.dirname(__file__), "programs")

# On Linux, JAX is imported once, and each program starts from a copy of that process.
_PROCESSES = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
if sys.platform == "linux":
    _PROCESSES.set_forkserver_preload(["jax"])


class Unable(Exception):
    """This release of JAX lacks something that the program needs."""


def _child(path: str, on_the_cpu: bool, log: str, outcome: Any) -> None:
    import jax

    os.dup2(os.open(log, os.O_WRONLY), 2)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if on_the_cpu:
        jax.config.update("jax_platform_name", "cpu")
        if "jax_platforms" in jax.config.values:
            jax.config.update("jax_platforms", "cpu")
    try:
        runpy.run_path(path, run_name="__main__")
    except Exception as error:
        text = f"{type(error).__name__}: {' '.join(str(error).split())}"
        outcome.send((isinstance(error, AssertionError), text[:2000]))


def problem(program: str, on_the_cpu: bool, error: str, seconds: float) -> str:
    """Return what went wrong, or "" if the program was right.

    `error` is a pattern for an exception that shows the fault. Any other raises Unable, unless it
    is a failed assertion.
    """
    received, outcome = _PROCESSES.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w+b") as log:
        arguments = os.path.join(PROGRAMS, program), on_the_cpu, log.name, outcome
        process = _PROCESSES.Process(target=_child, args=arguments)
        process.start()
        process.join(seconds)
        if process.exitcode is None:
            process.kill()
            process.join()
            return f"hung: stopped after {seconds:.0f} s"
        last_words = log.read().decode(errors="replace").strip().splitlines()[-3:]
    if received.poll():
        is_wrong, text = received.recv()
        if is_wrong or (error and re.search(error, text)):
            return text
        raise Unable(text)
    if process.exitcode:
        code = process.exitcode
        how = signal.Signals(-code).name if code < 0 else f"status {code}"
        return "\n".join([f"crashed with {how}", *last_words])
    return ""
