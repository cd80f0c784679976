"""The CUDA libraries are whole, matched, and the environment's own.

A compile alone passes on each of these kinds of damage, so each has a check of its own.
"""

import glob
import os
import re
import subprocess
import sys
from importlib import metadata

import chips
import fatbin
import pytest
import setting
from checks import probe, require
from packaging.requirements import Requirement

pytestmark = pytest.mark.needs("cuda")

MAJOR = setting.TARGET.removeprefix("cuda")

# The plugin opens these by name at run time, so its DT_NEEDED entries list none of them.
SONAMES = {
    "11": "cudart.so.11.0 nvrtc.so.11.2 cublasLt.so.11 cublas.so.11 cupti.so.11.8 cufft.so.10 "
    "cusparse.so.11 cusolver.so.11 nccl.so.2",
    "12": "cudart.so.12 nvrtc.so.12 nvJitLink.so.12 cublasLt.so.12 cublas.so.12 cupti.so.12 "
    "cufft.so.11 cusparse.so.12 cusolver.so.11 nccl.so.2",
    "13": "cudart.so.13 nvrtc.so.13 nvJitLink.so.13 cublasLt.so.13 cublas.so.13 cupti.so.13 "
    "cufft.so.12 cusparse.so.12 cusolver.so.12 nccl.so.2",
}
CUDNN_8 = "cudnn.so.8 cudnn_ops_infer.so.8 cudnn_cnn_infer.so.8"
CUDNN_9 = "cudnn.so.9 cudnn_ops.so.9 cudnn_cnn.so.9"
CUDNN = CUDNN_8 if setting.JAX < (0, 4, 29) else CUDNN_9
LIBRARIES = (
    ["lib" + name for name in f"{SONAMES[MAJOR]} {CUDNN}".split()] if MAJOR.isdigit() else []
)
TOOLKIT = re.compile(r"lib(cudart|nvrtc|nvJitLink|cublas|cupti|cufft|cusparse|cusolver|nccl|cudnn)")
# cuFFT is absent because it builds its kernels at run time.
WITH_KERNELS = re.compile(r"lib(cublas|cusparse|cusolver|nccl|cudnn_ops)")


def in_wheels(pattern):
    return [path for root in sys.path for path in glob.glob(f"{glob.escape(root)}/{pattern}")]


def find(soname):
    return next(iter(in_wheels(f"nvidia/*/lib/{soname}")), None)


@pytest.fixture(scope="module")
def loaded():
    return probe("cuda.py", MAJOR, *filter(None, map(find, LIBRARIES)))


def result(loaded, key):
    require(key in loaded, loaded.get("crash", ""))
    return loaded[key]


def test_jaxlib_plugin_and_pjrt_are_one_version():
    installed = setting.installed()
    names = ["jaxlib", f"jax-cuda{MAJOR}-plugin", f"jax-cuda{MAJOR}-pjrt"]
    versions = {name: installed.get(name, "(not installed)") for name in names}
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    require(len(set(versions.values())) == 1, f"these must be the same version: {listed}")


@pytest.mark.parametrize("soname", LIBRARIES)
def test_library_opens(loaded, soname):
    others = sorted(map(os.path.basename, in_wheels(f"nvidia/*/lib/{soname.split('.')[0]}.so*")))
    instead = f"; the installed wheel has {', '.join(others)}" if others else ""
    require(find(soname), f"no NVIDIA wheel in this environment has {soname}{instead}")
    error = result(loaded, "open_errors").get(soname)
    require(not error, f"{soname} does not open: {error}")


def meets_declared_floor(component):
    """Within a CUDA major version, a plugin that names an older floor works down to it."""
    installed = setting.installed()
    for requirement in map(Requirement, metadata.requires(f"jax-cuda{MAJOR}-plugin") or ()):
        if component.replace("_", "-") in requirement.name and requirement.name in installed:
            return requirement.specifier and installed[requirement.name] in requirement.specifier
    return False


def test_libraries_are_new_enough_for_the_plugin(loaded, fact):
    problems = []
    versions = result(loaded, "versions")
    for name, version in versions.items():
        # CUDA 11's runtime and CUDA 13's CUPTI need a driver to tell their own versions.
        if name in ("cuda_runtime", "cupti") and "error" in version and not loaded["driver"]:
            continue
        # Patch releases are compatible both ways. Before CUDA 13, CUPTI has a plain counter.
        patch = 10 if name == "cuda_runtime" else 100 if version["built"] > 100 else 1
        if "error" in version:
            problems.append(f"{name} does not load: {version['error']}")
        elif version["loaded"] // patch < version["built"] // patch and (
            # cuDNN makes no such promise, whatever floor is named.
            name == "cudnn" or not meets_declared_floor(name)
        ):
            problems.append(
                f"{name} {version['loaded']} is older than {version['built']}, "
                "which the plugin was built against"
            )
    require(not problems, "; ".join(problems))
    fact("cuda_libraries", {name: v["loaded"] for name, v in versions.items() if "loaded" in v})


def test_ptxas_and_libdevice_come_from_the_wheel(loaded):
    toolkit = result(loaded, "toolkit")
    silently = "so XLA would silently use the host's CUDA"
    require(toolkit, f"no nvcc wheel supplies ptxas and libdevice, {silently}")
    own = {os.path.realpath(path) for path in in_wheels("nvidia/*")}
    require(
        os.path.realpath(toolkit) in own,
        f"JAX takes ptxas from {toolkit}, not from the nvcc wheel; is CUDA_ROOT set?",
    )
    for part in ("bin/ptxas", "nvvm/libdevice/libdevice.10.bc"):
        require(os.path.isfile(f"{toolkit}/{part}"), f"no nvcc wheel supplies {part}, {silently}")
    banner = subprocess.check_output([f"{toolkit}/bin/ptxas", "--version"], text=True)
    require(f"release {MAJOR}." in banner, f"ptxas is not from CUDA {MAJOR}: {banner}")


def test_no_host_library_shadows_the_wheels(loaded):
    own = {os.path.realpath(path) for path in in_wheels("nvidia/*/lib/*")}
    mapped = [path for path in result(loaded, "mapped") if TOOLKIT.match(os.path.basename(path))]
    require(mapped, "no CUDA library was loaded")
    foreign = [path for path in mapped if path not in own]
    require(
        not foreign,
        f"loaded from outside the environment: {', '.join(foreign)}. "
        "Take that folder off LD_LIBRARY_PATH and LD_PRELOAD, or unload the CUDA module.",
    )


@pytest.fixture(scope="module")
def architectures(fact):
    paths = [find(name) for name in LIBRARIES if WITH_KERNELS.match(name)]
    paths += in_wheels(f"jax_plugins/xla_cuda{MAJOR}/xla_cuda_plugin.so")
    found = {os.path.basename(path): fatbin.architectures(path) for path in paths if path}
    fact("gpu_architectures", found)
    return found


@pytest.mark.parametrize("gpu", chips.GPUS)
def test_libraries_have_code_for(architectures, gpu):
    require(architectures, "found no CUDA library to read")
    lacking = [
        name for name, built in architectures.items() if not fatbin.runs_on(built, chips.GPUS[gpu])
    ]
    require(not lacking, f"no code for the {gpu} (sm_{chips.GPUS[gpu]}) in {', '.join(lacking)}")
