"""Asks NVIDIA's driver for its version and GPUs, through the management library that it installs.

NVIDIA's own bindings are a wheel of NVIDIA's, and jaxlock must install where those are refused.
"""

import ctypes

_LONGEST_TEXT = 96


class DriverError(Exception):
    """A driver is installed and did not answer."""


def query() -> tuple[str | None, list[tuple[str, int, int]]]:
    """Return the driver's version, if any, and each GPU's name and compute capability."""
    try:
        library = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None, []

    def call(name: str, *arguments: object) -> None:
        if not hasattr(library, name):
            raise DriverError(f"it is too old to have {name}")
        if status := getattr(library, name)(*arguments):
            library.nvmlErrorString.restype = ctypes.c_char_p
            raise DriverError(library.nvmlErrorString(status).decode(errors="replace"))

    def text(name: str, *arguments: object) -> str:
        buffer = ctypes.create_string_buffer(_LONGEST_TEXT)
        call(name, *arguments, buffer, ctypes.c_uint(_LONGEST_TEXT))
        return buffer.value.decode(errors="replace")

    call("nvmlInitWithFlags", ctypes.c_uint(0))
    try:
        count, gpus = ctypes.c_uint(), []
        call("nvmlDeviceGetCount_v2", ctypes.byref(count))
        for index in range(count.value):
            device, major, minor = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_int()
            call("nvmlDeviceGetHandleByIndex_v2", ctypes.c_uint(index), ctypes.byref(device))
            call("nvmlDeviceGetCudaComputeCapability", device, *map(ctypes.byref, (major, minor)))
            gpus.append((text("nvmlDeviceGetName", device), major.value, minor.value))
        return text("nvmlSystemGetDriverVersion"), gpus
    finally:
        library.nvmlShutdown()
