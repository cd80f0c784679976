"""The CUDA libraries as they really load, with the smoke tests' own probe and reader."""

import contextlib
import json
import os
import re
import runpy
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxlock.catalog import DATA
from jaxlock.diagnosis.doctor import probe_runner
from jaxlock.diagnosis.doctor.accelerators import nvidia_bounds, problem
from jaxlock.diagnosis.explain import explain
from jaxlock.diagnosis.finding import Finding, Severity
from jaxlock.diagnosis.fix import Unset
from jaxlock.diagnosis.stack import Stack
from jaxlock.environment import Environment
from jaxlock.environment.isolation import run_python
from jaxlock.hardware import Gpu, nvml, trouble

_SMOKE = DATA / "smoke_tests"
_WITH_KERNELS = ("libcudnn_ops*.so.*", "libcublas.so.*", "libcusolver.so.*")
# These two cannot tell their versions without a driver.
_NEED_A_DRIVER = ("cuda_runtime", "cupti")


def _wheel_libraries(env: Environment, pattern: str = "lib*.so*") -> list[Path]:
    return [x for root in env.search_path for x in sorted(root.glob(f"nvidia/*/lib/{pattern}"))]


def loading(stack: Stack, env: Environment, major: str, timeout: float) -> Iterator[Finding]:
    finished = run_python(env.python, "-B", _SMOKE / "probes" / "cuda.py", major, timeout=timeout)
    said: dict[str, Any] = {}
    for line in re.findall(r'(?m)^\{".*\}$', finished.output):
        with contextlib.suppress(ValueError):
            said |= json.loads(line)
    broken, cudnn_needed = {}, None
    for name, version in said.get("versions", {}).items():
        if "error" in version and (name not in _NEED_A_DRIVER or said.get("driver")):
            broken[name] = f"{name} does not load"
        elif name == "cudnn" and version["loaded"] // 100 < version["built"] // 100:
            cudnn_needed = version["built"]
            broken[name] = f"cuDNN {version['loaded']} is older than the plugin's {cudnn_needed}"
    ours = {path.name: path.resolve() for path in _wheel_libraries(env)}
    shadows = dict(_shadows(ours))
    mapped = {Path(path) for path in said.get("mapped", ())}
    used = {k: v for k, v in shadows.items() if (v / k).resolve() in mapped}
    if shadows and (used or broken or "versions" not in said):
        names, folders = sorted(used or shadows), set((used or shadows).values())
        message = (
            f"{', '.join(map(str, sorted(folders)))} is on LD_LIBRARY_PATH, and hides the "
            f"environment's {', '.join(names[:4])}. " + "".join(f"{x}. " for x in broken.values())
        )
        way = "Take that folder off LD_LIBRARY_PATH, or unload the CUDA module."
        severity: Severity = "error" if broken else "warning"
        plugin = f"jax-cuda{major}-pjrt"
        finding = problem(severity, "cuda_environment", plugin, message.strip(), way=way)
        # On GKE the driver is found only through this variable.
        on_path = os.environ["LD_LIBRARY_PATH"].split(":")
        drivers = (x for x in on_path if x and os.path.exists(Path(x, nvml.CUDA_LIBRARY)))
        keep = ":".join(x for x in drivers if Path(x) not in folders)
        yield replace(finding, remedy=Unset("LD_LIBRARY_PATH", keep))
    elif broken and (ours or said.get("driver")):
        plugin, cudnn = f"jax-cuda{major}-plugin", f"nvidia-cudnn-cu{major}"
        needs = [f"{plugin}[with-cuda]=={stack.versions[plugin]}"]
        if cudnn_needed:
            first, second = divmod(cudnn_needed // 100, 100 if cudnn_needed >= 90000 else 10)
            needs = [f"{cudnn}>={first}.{second},<{first + 1}"]
        elif set(broken) == {"cudnn"} and (bound := nvidia_bounds(stack, major).get(cudnn)):
            needs = [cudnn + bound]
        message = f"The CUDA plugin cannot start: {'; '.join(broken.values())}."
        yield problem("error", "cuda_environment", "jaxlib", message, *needs)


def _shadows(ours: dict[str, Path]) -> Iterator[tuple[str, Path]]:
    for folder in reversed(os.environ.get("LD_LIBRARY_PATH", "").split(":")):
        for name, own in ours.items() if folder else ():
            if os.path.exists(other := Path(folder, name)) and other.resolve() != own:
                yield name, Path(folder)


def architectures(env: Environment, major: str, gpus: tuple[Gpu, ...]) -> Iterator[Finding]:
    fatbin = runpy.run_path(str(_SMOKE / "fatbin.py"))
    built, runs_on = {}, fatbin["runs_on"]
    for path in (x for pattern in _WITH_KERNELS for x in _wheel_libraries(env, pattern)):
        with contextlib.suppress(OSError, ValueError, IndexError, struct.error):
            built[path.name] = fatbin["architectures"](str(path))
    for gpu in dict.fromkeys(gpus):
        lacking = {k: v for k, v in built.items() if v and not runs_on(v, gpu.architecture)}
        if not lacking:
            continue
        message = (
            f"The {gpu.name} has compute capability {gpu.architecture / 10}, and there is no code "
            f"for it in {', '.join(lacking)}."
        )
        if any(gpu.architecture < min(each) for each in lacking.values()):
            way = "Use an older CUDA or cuDNN: `jaxlock install` chooses a target that runs on it."
            yield problem("error", "cuda_environment", "jaxlib", message, way=way)
        else:  # the driver may be able to compile the library's PTX for it
            way = f"Upgrade the nvidia-*-cu{major} wheels."
            yield problem("warning", "cuda_environment", "jaxlib", message, way=way)


def on_the_gpu(stack: Stack, env: Environment, timeout: float) -> Iterator[Finding]:
    if found_trouble := trouble.of_starting_cuda():
        message = f"JAX gets no accelerator: {found_trouble.cause}."
        yield problem("error", "cuda_environment", None, message, way=found_trouble.cure)
        return
    step = ("accelerate", "")
    # With its filter on, JAX ends a traceback with a note on the filter, and not with the error.
    variables = {"JAX_PLATFORMS": "cuda,cpu", "JAX_PLATFORM_NAME": ""}
    variables["JAX_TRACEBACK_FILTERING"] = "off"
    outcome = probe_runner.run(env, [step], timeout, variables)[step]
    if outcome.failed:
        found = explain(outcome.output, stack.jax)[0]
        message = f"A small computation on the GPU {outcome.how}."
        if found.kind == "unknown":
            yield Finding("error", "cuda_environment", message, "jax")
        else:
            yield replace(found, message=f"{message} {found.message}", remedy=None, requirements=())
