"""Asks NVIDIA's driver for its version and GPUs, through the management library that it installs.

NVIDIA's own bindings are a wheel of NVIDIA's, and jaxlock must install where those are refused.
"""

import ctypes

_LONGEST_TEXT = 96
_NO_PERMISSION = 4


class DriverError(Exception):
    """A driver is installed and did not answer."""


class _NoPermission(DriverError):
    """This process may not use one GPU, as when a scheduler has given it to another job."""


def newest_cuda() -> int:
    """Return the major version of the newest CUDA that the libcuda which loads here runs, or 0.

    With NVIDIA's forward-compatibility package, that is newer than the kernel driver's own.
    """
    try:
        library, version = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
        return 0 if library.cuDriverGetVersion(ctypes.byref(version)) else version.value // 1000
    except (OSError, AttributeError):
        return 0


def query() -> tuple[str | None, list[tuple[str, int, int]]]:
    """Return the driver's version, if any, and each usable GPU's name and compute capability."""
    try:
        library = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None, []

    def call(name: str, *arguments: object) -> None:
        if not hasattr(library, name):
            raise DriverError(f"it is too old to have the function {name}")
        if status := getattr(library, name)(*arguments):
            library.nvmlErrorString.restype = ctypes.c_char_p
            kind = _NoPermission if status == _NO_PERMISSION else DriverError
            raise kind(library.nvmlErrorString(status).decode(errors="replace"))

    def text(name: str, *arguments: object) -> str:
        buffer = ctypes.create_string_buffer(_LONGEST_TEXT)
        call(name, *arguments, buffer, ctypes.c_uint(_LONGEST_TEXT))
        return buffer.value.decode(errors="replace")

    call("nvmlInitWithFlags", ctypes.c_uint(0))
    try:
        count, gpus = ctypes.c_uint(), list[tuple[str, int, int]]()
        call("nvmlDeviceGetCount_v2", ctypes.byref(count))
        for index in range(count.value):
            device, major, minor = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_int()
            try:
                call("nvmlDeviceGetHandleByIndex_v2", ctypes.c_uint(index), ctypes.byref(device))
            except _NoPermission:
                if not gpus and index == count.value - 1:
                    raise  # there are GPUs, and we can say nothing of them
                continue
            call("nvmlDeviceGetCudaComputeCapability", device, *map(ctypes.byref, (major, minor)))
            gpus.append((text("nvmlDeviceGetName", device), major.value, minor.value))
        return text("nvmlSystemGetDriverVersion"), gpus
    finally:
        library.nvmlShutdown()
