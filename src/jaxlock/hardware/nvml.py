"""Asks NVIDIA's driver for its version and GPUs, through the management library that it installs.

NVIDIA's own bindings are a wheel of NVIDIA's, and jaxlock must install where those are refused.
"""

import contextlib
import ctypes
from dataclasses import dataclass

LIBRARY, CUDA_LIBRARY = "libnvidia-ml.so.1", "libcuda.so.1"
_LONGEST_TEXT = 96
_NO_PERMISSION, _NOT_LOADED = 4, 9


class DriverError(Exception):
    """A driver is installed and did not answer."""


class NoLibrary(DriverError):
    """The driver's library is not installed, or not where the loader looks."""


class NotLoaded(DriverError):
    """The library is installed and its kernel module is not running, as on a login node."""


class _NoPermission(DriverError):
    """This process may not use one GPU, as when a scheduler has given it to another job."""


@dataclass(frozen=True)
class Card:
    """One GPU as the driver lists it, whatever CUDA_VISIBLE_DEVICES says."""

    index: int
    name: str = ""
    architecture: int = 0
    uuid: str = ""
    cores: int = 0
    mig_instances: tuple[str, ...] = ()
    """The UUIDs of its parts, if Multi-Instance GPU mode has divided it."""
    error: str | None = None
    """Why CUDA cannot use it."""


def newest_cuda() -> int:
    """Return the major version of the newest CUDA that the libcuda which loads here runs, or 0.

    With NVIDIA's forward-compatibility package, that is newer than the kernel driver's own.
    """
    try:
        library, version = ctypes.CDLL(CUDA_LIBRARY), ctypes.c_int()
        return 0 if library.cuDriverGetVersion(ctypes.byref(version)) else version.value // 1000
    except (OSError, AttributeError):
        return 0


def query() -> tuple[str, list[Card]]:
    """Return the driver's version, and the GPUs that this process has permission to use."""
    driver = _Driver()
    driver.call("nvmlInitWithFlags", ctypes.c_uint(0))
    try:
        cards, refusal = [], None
        for index in range(driver.numbers("nvmlDeviceGetCount_v2")[0]):
            try:
                cards.append(driver.card(index))
            except _NoPermission as error:
                refusal = error
            except DriverError as error:
                cards.append(Card(index, error=str(error)))
        if refusal and not cards:
            raise refusal  # there are GPUs, and we can say nothing of them
        return driver.text("nvmlSystemGetDriverVersion"), cards
    finally:
        driver.library.nvmlShutdown()


class _Driver:
    def __init__(self) -> None:
        try:
            self.library = ctypes.CDLL(LIBRARY)
        except OSError:
            raise NoLibrary(f"{LIBRARY} cannot be loaded") from None

    def card(self, index: int) -> Card:
        device = self.handle("nvmlDeviceGetHandleByIndex_v2", ctypes.c_uint(index))
        major, minor = self.numbers("nvmlDeviceGetCudaComputeCapability", device, count=2)
        name = self.text("nvmlDeviceGetName", device)
        # WSL, older drivers and GPUs that have no MIG mode do not answer every question.
        uuid, cores, is_divided = "", 0, 0
        with contextlib.suppress(DriverError):
            uuid = self.text("nvmlDeviceGetUUID", device)
        with contextlib.suppress(DriverError):
            (cores,) = self.numbers("nvmlDeviceGetNumGpuCores", device)
        with contextlib.suppress(DriverError):
            is_divided, _ = self.numbers("nvmlDeviceGetMigMode", device, count=2)
        instances = self.mig_instances(device) if is_divided else ()
        is_empty = is_divided and not instances
        error = "it is in MIG mode, with no instance for this process" if is_empty else None
        return Card(index, name, 10 * major + minor, uuid, cores, instances, error)

    def mig_instances(self, device: ctypes.c_void_p) -> tuple[str, ...]:
        found = []
        for slot in range(self.numbers("nvmlDeviceGetMaxMigDeviceCount", device)[0]):
            with contextlib.suppress(DriverError):  # the slot is empty, or another job's
                instance = self.handle("nvmlDeviceGetMigDeviceHandleByIndex", device, slot)
                found.append(self.text("nvmlDeviceGetUUID", instance))
        return tuple(found)

    def call(self, name: str, *arguments: object) -> None:
        if not hasattr(self.library, name):
            raise DriverError(f"it is too old to have the function {name}")
        if status := getattr(self.library, name)(*arguments):
            self.library.nvmlErrorString.restype = ctypes.c_char_p
            kind = {_NO_PERMISSION: _NoPermission, _NOT_LOADED: NotLoaded}.get(status, DriverError)
            raise kind(self.library.nvmlErrorString(status).decode(errors="replace"))

    def handle(self, name: str, *arguments: object) -> ctypes.c_void_p:
        device = ctypes.c_void_p()
        self.call(name, *arguments, ctypes.byref(device))
        return device

    def numbers(self, name: str, *arguments: object, count: int = 1) -> list[int]:
        results = [ctypes.c_uint() for _ in range(count)]
        self.call(name, *arguments, *map(ctypes.byref, results))
        return [result.value for result in results]

    def text(self, name: str, *arguments: object) -> str:
        buffer = ctypes.create_string_buffer(_LONGEST_TEXT)
        self.call(name, *arguments, buffer, ctypes.c_uint(_LONGEST_TEXT))
        return buffer.value.decode(errors="replace")
