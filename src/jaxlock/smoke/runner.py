"""Starts the suite's stages in an environment's own Python and collects their reports."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import choose, emulator, faults, hardware
from jaxlock._util.console import say
from jaxlock._util.versions import release_of
from jaxlock.catalog import Catalog
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.isolation import without_network
from jaxlock.libraries import LIBRARIES
from jaxlock.smoke import known_faults, stage, suite
from jaxlock.smoke.report import Report, Result

__all__ = ["Options", "Report", "run"]
_SHOWN = ("jax", "jaxlib", *(each.package for each in LIBRARIES if each.in_smoke_report))
_SHOWN_IF_THERE = ("libtpu", "nvidia-cudnn-cu11", "nvidia-cudnn-cu12", "nvidia-cudnn-cu13")
# An old typing_extensions would stop pytest from starting. After that the set goes last, so the
# environment's own packages are the ones under test.
_START = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); import pytest; "
    "sys.modules.pop('typing_extensions', None); sys.path.append(sys.path.pop(0)); "
    "sys.exit(pytest.main())"
)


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
    defects: Mapping[str, str] = field(default_factory=dict)
    """Tests that are known to fail, with their errors. Any other error is still a failure."""
    numerics: bool = False
    """Run all the numerical programs, and not a sample."""
    stages: tuple[str, ...] = suite.STAGES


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
        why = "no NVIDIA driver reports a GPU"
        if target == "tpu":
            why = "sysfs lists no TPU chip"
        elif machine.gpus:
            why = "CUDA_VISIBLE_DEVICES hides every GPU"
        raise JaxlockError(
            f"--require-device: this {target} environment has no device to run on: {why}",
            "Run it on a node with the hardware (in a container, pass the devices in), "
            "or drop the flag to check what can be checked without it.",
        )
    return "cpu"


def launch(
    env: Environment, pytest: Path, options: Options, platform: str, machine: hardware.Machine
) -> stage.Launch:
    if "jax" not in env.importable():
        raise UsageError(f"{env.prefix} has no jax", "Choose the environment with --python.")
    gpus = {gpu.name: gpu.architecture for gpu in options.gpus or machine.gpus}
    versions = env.versions()
    cases = faults.in_versions(versions)
    if platform == "gpu":
        choose.require_supported(machine, cases, str(env.prefix), versions["jax"], Catalog())
    refused = [x.fault.entry.architectures for x in cases if x.fault.entry.refuse]
    variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")} | {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "JAXLOCK_SMOKE_TARGET": env.target(),
        "JAXLOCK_SMOKE_PLATFORM": platform,
        "JAXLOCK_SMOKE_GPUS": json.dumps(gpus),
        "JAXLOCK_SMOKE_CPU_DEVICES": str(options.cpu_devices),
        "JAXLOCK_SMOKE_UNSUPPORTED": json.dumps(refused),
        "JAXLOCK_SMOKE_NUMERICS": "all" if options.numerics else "sample",
    }
    command = [str(env.python), "-c", _START, str(pytest), "--continue-on-collection-errors"]
    command += [f"-k={options.only}"] if options.only else []
    return stage.Launch(tuple(command), variables, options.timeout)


def versions(env: Environment) -> dict[str, str]:
    installed = env.importable()
    names = (*_SHOWN, *(name for name in _SHOWN_IF_THERE if name in installed))
    found = {n: installed[n].version if n in installed else "missing" for n in names}
    return {"python": env.python_version, **found}


def _judged(result: Result, options: Options) -> Result:
    known = result.outcome == "failed" and options.defects.get(result.test) == result.error
    return replace(result, outcome="defect") if known else result


def run(env: Environment, pytest: Path, options: Options = Options()) -> Report:
    target, machine = env.target(), hardware.detect()
    platform = platform_for(target, machine, options.require_device)
    start = launch(env, pytest, options, platform, machine)
    expected = known_faults.Expectations(env, options.gpus or machine.gpus)
    plan = {known_faults.VARIABLE: json.dumps(expected.plan(options.timeout / 3))}
    start = replace(start, variables=start.variables | plan)
    # libtpu calls a metadata server unless told not to. With no network it cannot, told or not.
    # Old releases of JAX look for a TPU whatever they are told.
    old = release_of(env.importable()["jax"].version) < release_of("0.4")
    if platform == "cpu" and (target == "tpu" or old or options.isolate):
        if options.isolate and not without_network():
            tip = "Allow user namespaces, or run it as root."
            raise JaxlockError("--isolate: cannot make a network namespace with `unshare -n`", tip)
        start = replace(start, command=(*without_network(), *start.command))

    def run_stage(name: str) -> stage.Stage:
        ran = stage.run(name, start)
        ran = replace(ran, results=[expected.judged(_judged(x, options)) for x in ran.results])
        counts = Counter(x.outcome.replace("fault", "with a known fault") for x in ran.results)
        if counts:
            say(f"  {name}: " + ", ".join(f"{n} {outcome}" for outcome, n in counts.items()))
        return ran

    absent = target != "cpu" and platform == "cpu"
    say(f"Running the smoke tests in {env.prefix} (target {target}, on the {platform.upper()})")
    # An accelerator serves one process at a time.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 2) if platform == "cpu" else 1) as pool:
        ran = list(pool.map(run_stage, (s for s in options.stages if s != "compilers" or absent)))
    results = tuple(result for each in ran for result in each.results)
    if not results:
        tip = "Give --only a word of a test's name."
        raise UsageError(f"no test matches {options.only!r}", tip)
    return Report(
        target,
        env.platform,
        suite.digest(),
        versions(env),
        results,
        {name: value for each in ran for name, value in each.facts.items()},
        whole=not options.only and options.stages == suite.STAGES,
        log="".join(each.log for each in ran),
        emulator=emulator.detect(env.platform),
    )
