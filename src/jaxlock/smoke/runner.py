"""Starts the suite's stages in an environment's own Python and collects their reports."""

import functools
import json
import os
import shutil
import signal
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxlock import hardware, process
from jaxlock.console import say
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.smoke import suite
from jaxlock.smoke.report import Report, Result

_SHOWN = ("jax", "jaxlib", "flax", "dm-haiku", "optax", "chex", "orbax-checkpoint", "numpy")
_SHOWN_IF_THERE = ("libtpu", "nvidia-cudnn-cu11", "nvidia-cudnn-cu12", "nvidia-cudnn-cu13")
# The set goes last, so the environment's own packages are the ones under test.
_START = "import sys; sys.path.append(sys.argv.pop(1)); import pytest; sys.exit(pytest.main())"


@dataclass(frozen=True)
class Options:
    require_device: bool = False
    isolate: bool = False
    """Refuse to run unless the tests can be cut off from the network."""
    only: str | None = None
    timeout: float = 900
    cpu_devices: int = 8
    gpus: tuple[hardware.Gpu, ...] = ()
    """The GPUs to have code for. The default is those that are here, else the target's own list."""


def platform_for(target: str, machine: hardware.Machine, require_device: bool) -> str:
    """Where the suite must run. Visible hardware is always used."""
    if target == "cpu":
        return "cpu"
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if target == "tpu" and machine.tpus:
        return "tpu"
    # A driver that does not answer still means hardware, and the run will say what JAX makes of it.
    if target != "tpu" and (machine.gpus or machine.driver_error) and not hidden:
        return "gpu"
    if require_device:
        why = (
            "sysfs lists no TPU chip"
            if target == "tpu"
            else "CUDA_VISIBLE_DEVICES hides every GPU"
            if machine.gpus
            else "no NVIDIA driver reports a GPU"
        )
        raise JaxlockError(
            f"--require-device: this {target} environment has no device to run on: {why}",
            "Run it on a node with the hardware (in a container, pass the devices in), "
            "or drop the flag to check what can be checked without it.",
        )
    return "cpu"


@functools.cache
def without_network() -> tuple[str, ...]:
    """The command prefix that takes the network away, or nothing where that is not allowed."""
    if unshare := shutil.which("unshare"):
        for flags in ("-n", "-rn"):
            if process.run([unshare, flags, "true"], check=False).status == 0:
                return unshare, flags
    return ()


def run(env: Environment, pytest: Path, options: Options = Options()) -> Report:
    installed = env.importable()
    if "jax" not in installed:
        raise UsageError(f"{env.prefix} has no jax", "Choose the environment with --python.")
    target = env.target()
    machine = hardware.detect()
    platform = platform_for(target, machine, options.require_device)
    # libtpu calls a metadata server unless told not to. With no network it cannot, told or not.
    wrapper = (
        without_network() if platform == "cpu" and (target == "tpu" or options.isolate) else ()
    )
    if options.isolate and platform == "cpu" and not wrapper:
        raise JaxlockError(
            "--isolate: cannot make a network namespace with `unshare -n`",
            "Allow user namespaces, or run it as root.",
        )
    variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")} | {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "JAXLOCK_SMOKE_TARGET": target,
        "JAXLOCK_SMOKE_PLATFORM": platform,
        "JAXLOCK_SMOKE_GPUS": json.dumps(
            {g.name: g.architecture for g in options.gpus or machine.gpus}
        ),
        "JAXLOCK_SMOKE_CPU_DEVICES": str(options.cpu_devices),
    }
    command = [*wrapper, str(env.python), "-c", _START, str(pytest)]
    command += ["--continue-on-collection-errors", *(["-k", options.only] if options.only else [])]
    absent = target != "cpu" and platform == "cpu"
    stages = [stage for stage in suite.STAGES if stage != "compilers" or absent]
    say(f"Running the smoke tests in {env.prefix} (target {target}, on the {platform.upper()})")
    # An accelerator serves one process at a time.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 2) if platform == "cpu" else 1) as pool:
        ran = list(pool.map(lambda s: _stage(s, command, variables, options.timeout), stages))
    results = tuple(result for stage in ran for result in stage.results)
    if not results:
        raise UsageError(
            f"no test matches {options.only!r}", "Give --only a word of a test's name."
        )
    names = (*_SHOWN, *(name for name in _SHOWN_IF_THERE if name in installed))
    versions = {n: installed[n].version if n in installed else "missing" for n in names}
    return Report(
        target,
        env.platform,
        suite.digest(),
        {"python": env.python_version, **versions},
        results,
        {name: value for stage in ran for name, value in stage.facts.items()},
        whole=not options.only,
        isolated=bool(wrapper),
        log="".join(stage.log for stage in ran),
    )


@dataclass(frozen=True)
class _Stage:
    results: list[Result]
    facts: dict[str, Any]
    log: str


def _stage(name: str, command: Sequence[str], variables: dict[str, str], timeout: float) -> _Stage:
    with tempfile.TemporaryDirectory(prefix="jaxlock-smoke-") as folder:
        report = Path(folder, "report.jsonl")
        report.touch()
        finished = process.run(
            [*command, f"--basetemp={Path(folder, 'tmp')}", suite.FOLDER / name],
            env=variables | {"JAXLOCK_SMOKE_REPORT": str(report)},
            cwd=Path(folder),
            check=False,
            timeout=timeout,
        )
        events = [json.loads(line) for line in report.read_text("utf-8").split("\n")[:-1]]

    def of(kind: str) -> list[dict[str, Any]]:
        return [event for event in events if event["event"] == kind]

    chips = {event["test"]: event["chip"] for event in of("planned")}
    results = {
        e["test"]: Result(e["test"], e["outcome"], e["message"], chips.get(e["test"]))
        for e in of("result")
    }
    unfinished = chips.keys() - results.keys()
    failed = any(result.outcome == "failed" for result in results.values())
    # pytest exits with 1 when tests failed, and with 5 when none was selected.
    if unfinished or finished.status not in (0, 5, 1 if failed else 0):
        last = (of("started") or [{}])[-1].get("test") or name
        message = _ending(finished, timeout)
        message += f"\n{len(unfinished)} tests did not finish" if unfinished else ""
        results[last] = replace(
            results.get(last, Result(last, "failed")), outcome="failed", message=message
        )
    passed = sum(result.outcome == "passed" for result in results.values())
    say(f"  {name}: {passed} of {len(chips.keys() | results.keys())} passed")
    facts = {event["name"]: event["value"] for event in of("fact")}
    return _Stage(list(results.values()), facts, finished.output)


def _ending(finished: process.Finished, timeout: float) -> str:
    if finished.timed_out:
        return f"hung: stopped after {timeout:.0f} s"
    if finished.status < 0:
        frames = [line.strip() for line in finished.output.splitlines() if ", line " in line]
        return "\n".join([f"crashed with {signal.Signals(-finished.status).name}", *frames[:3]])
    return f"pytest ended with status {finished.status}:\n{finished.tail(6)}"
