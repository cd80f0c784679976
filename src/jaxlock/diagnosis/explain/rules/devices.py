"""What the plugins, CUDA, cuDNN and libtpu say when they do not fit each other."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from jaxlock.diagnosis.explain.event import VERSION, Event, Rule, rule
from jaxlock.diagnosis.finding import DOCTOR, Finding, Kind, Severity

_SHADOWED = (
    "Another copy may be found first: unset LD_LIBRARY_PATH, or unload the CUDA module. "
    "torch pins the same NVIDIA wheels, so import jax before it, or give each its own environment."
)
_ONE_VERSION = "jaxlib, jax-cudaN-plugin and jax-cudaN-pjrt must be one version."
_LIBTPU = "tensorflow-tpu and libtpu-nightly bring a libtpu of their own: uninstall them first."


def _known(
    kind: Kind,
    package: str | None,
    cues: str,
    message: str,
    *ways: str,
    pattern: str = "",
    fix: str | None = DOCTOR,
    requirement: str | None = None,
    cause: str = "",
    severity: Severity = "error",
) -> Rule:
    """Return a rule with a fixed answer. `message` and `cause` can quote the pattern's groups."""

    def read(event: Event, found: re.Match[str]) -> Iterator[Finding]:
        level = "warning" if kind in ("not_skew", "unknown") else severity
        text, shared = (each.format(*found.groups()) for each in (message, cause))
        finding = Finding(level, kind, text, package, fix=fix, ways=ways, cause=shared or None)
        yield finding.fixed_by(requirement) if requirement else finding

    return rule(cues, pattern)(read)


_cuda = partial(_known, "cuda_environment", "jaxlib")
_cuda_in_jax = partial(_known, "cuda_environment", "jax")
_tpu = partial(_known, "tpu_environment", "jax")
_not_skew = partial(_known, "not_skew", None, fix=None)


@rule(
    "PJRT API version|Unexpected PJRT_",
    r"(Mismatched PJRT plugin|[Pp]lugin PJRT API version|Unexpected PJRT_\w+ size)",
)
def pjrt_version(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    message = "The accelerator's plugin and jaxlib are from different releases of JAX."
    way = (
        f"{_ONE_VERSION} A jaxlib with +cuda in its version needs no plugin: uninstall both parts."
    )
    finding = Finding("error", "plugin_mismatch", message, "jax", fix=DOCTOR, ways=(way,))
    if re.search(r"(?i)tpu\b", event.line):
        finding = replace(finding, ways=("Install the libtpu of this JAX's tpu extra.", _LIBTPU))
    elif re.search(r"(?i)metal|rocm|sycl", event.line):
        finding = replace(finding, ways=("Install the JAX release that the plugin was made for.",))
    yield finding


KNOWN_MESSAGES = (
    _known(
        "jax_jaxlib_mismatch",
        "jax",
        "jax requires jaxlib to be installed",
        "jax is installed without jaxlib, which old releases do not declare.",
    ),
    _not_skew(
        "built using AVX instructions",
        "jaxlib needs AVX, which this processor lacks. On Apple silicon, use an arm64 Python.",
    ),
    _known(
        "plugin_mismatch",
        "jax",
        "PJRT_Api already exists",
        "Two plugins claim one kind of device, such as those for CUDA 12 and 13. Keep one.",
    ),
    _known(
        "plugin_mismatch",
        "jaxlib",
        "No FFI handler registered|No registered implementation for",
        "The GPU kernel {0} is not registered, most likely because JAX left out its plugin.",
        _ONE_VERSION,
        pattern=r"(?:handler registered for|custom call to) \W?(cu(?:solver|blas|sparse|dnn)?_\w+)",
    ),
    _cuda_in_jax(
        "CUDA-enabled jaxlib is not installed",
        "The machine has an NVIDIA GPU, and this JAX has no CUDA plugin, so it runs on the CPU.",
        "Keep your release by adding ==VERSION, or let `jaxlock install` choose the target.",
        requirement="jax[cuda12]",
    ),
    _cuda_in_jax(
        "No GPU/TPU found|not in the list of known backends|no platforms that are instances of gpu",
        "JAX has no accelerator. It lacks the plugin, the plugin did not start, or the machine "
        "has none.",
        severity="warning",
    ),
    _known(
        "cuda_environment",
        "jax-cuda12-pjrt",
        "Unable to load cu",
        "JAX's CUDA plugin could not load {0}, so JAX falls back to the CPU.",
        _SHADOWED,
        pattern=r"Unable to load (cu[A-Z]+)\b",
    ),
    _cuda_in_jax(
        "JAX was built against version",
        "The {0} that was loaded ({1}) is older than the one JAX was built against ({2}), so JAX "
        "falls back to the CPU.",
        _SHADOWED,
        pattern=r"Found (\w+) version (\d+), but JAX was built against version (\d+)",
    ),
    _cuda_in_jax(
        "installation found",
        "The {0} that was loaded is too old for this JAX.",
        _SHADOWED,
        pattern=r"Outdated (\w+) installation found",
        cause="an outdated CUDA library",
    ),
    _cuda(
        "Loaded runtime CuDNN",
        "cuDNN {0} was loaded, and this JAX was built against {1}.",
        _SHADOWED,
        pattern=rf"Loaded runtime CuDNN library: {VERSION} but source was compiled with: {VERSION}",
        cause="another cuDNN than {1}",
    ),
    _cuda(
        "DNN library initialization failed|Could not create cudnn handle",
        "cuDNN did not start. That has two causes: a cuDNN of another version than JAX needs, or "
        "no free memory on the GPU.",
        _SHADOWED,
        "For memory, stop the other processes, or set XLA_PYTHON_CLIENT_PREALLOCATE=false.",
    ),
    _known(
        "cuda_environment",
        None,
        "cannot open shared object|undefined symbol",
        "The CUDA library {0} is missing, or is of another version than its users need.",
        _SHADOWED,
        pattern=r"(lib(?:cu(?:dnn|blas|solver|sparse|fft|pti|dart)|nvJitLink|nccl)\w*\.so[\d.]*): "
        r"(?:cannot open|undefined)",
        severity="warning",
    ),
    _cuda(
        "Unsupported .version",
        "JAX wrote PTX {0}, and the ptxas that it found is from an older CUDA, which reads {1}.",
        "Upgrade the nvidia-cuda-nvcc wheel, and take the older CUDA off PATH.",
        pattern=rf"Unsupported \.version {VERSION}; current version is '?{VERSION}",
    ),
    _cuda(
        "ptxas too old|suitable version of ptxas|Couldn't invoke ptxas|ptxas does not support|"
        "libdevice not found|Can't find libdevice",
        "JAX found no ptxas and libdevice that suit it and this GPU.",
        "Install or upgrade the nvidia-cuda-nvcc wheel, and take any older CUDA off PATH.",
    ),
    _cuda(
        "driver version is insufficient|InsufficientDriver|UNSUPPORTED_PTX_VERSION",
        "The NVIDIA driver is too old for this CUDA.",
        "Upgrade the driver, or let `jaxlock install` choose a target that it runs.",
    ),
    _cuda(
        "which is older than the",
        "The driver is older than ptxas. Programs still run, and only compile more slowly.",
        pattern=r"driver's CUDA version is \S+ which is older than the",
        severity="warning",
        fix=None,
    ),
    _cuda(
        "no kernel image is available|NO_BINARY_FOR_GPU|CUDNN_STATUS_ARCH_MISMATCH",
        "A CUDA library has no code for this GPU's architecture.",
        "CUDA 13 and cuDNN from 9.11 need compute capability 7.5; Blackwell needs CUDA 12.8.",
    ),
    _known(
        "cuda_environment",
        None,
        "does not match DSO version|SYSTEM_DRIVER_MISMATCH|Driver/library version mismatch",
        "The NVIDIA driver's library and kernel module differ, as after an upgrade. Reboot.",
        fix=None,
    ),
    _not_skew(
        "CUDA_ERROR_NO_DEVICE|No visible GPU devices",
        "The driver shows no GPU to this process. That is not version skew: check the job's "
        "allocation and CUDA_VISIBLE_DEVICES.",
    ),
    _not_skew(
        "RESOURCE_EXHAUSTED|CUDA_ERROR_OUT_OF_MEMORY",
        "The device ran out of memory or another resource. That is not version skew.",
    ),
    _tpu(
        "cloud_tpu_init failed|module 'libtpu' has no attribute",
        "JAX could not set up libtpu, so it falls back to the CPU. Most likely another package "
        "replaced libtpu with a build that this JAX does not know.",
        _LIBTPU,
        "Then install jax again with its tpu extra.",
    ),
    _tpu(
        "TPU-enabled jaxlib or libtpu is not installed",
        "The machine has a TPU, and this JAX has no libtpu, so it runs on the CPU.",
        requirement="jax[tpu]",
    ),
    _tpu(
        "requires a libtpu version|requires a recent libtpu|Failed to deserialize the Mosaic",
        "libtpu is from another release than this JAX.",
        "Install the libtpu of this JAX's tpu extra.",
        _LIBTPU,
    ),
    _not_skew(
        "TPU is already in use|libtpu.so already in use|libtpu multi-process lockfile",
        "Another process holds the TPU. That is not version skew: stop it.",
    ),
)
