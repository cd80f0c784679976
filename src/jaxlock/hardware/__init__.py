"""What this machine has, read from the driver and sysfs and never from the network."""

import contextlib
import os
import platform
from dataclasses import dataclass, replace
from pathlib import Path

from jaxlock import platforms
from jaxlock._util import process

__all__ = ["Gpu", "Machine", "detect"]
PCI_DEVICES = Path("/sys/bus/pci/devices")
_GOOGLE = "0x1ae0"
# Google's network and disk controllers have the same vendor, so the device decides.
_TPUS = {
    "0x0027": "v2 or v3",
    "0x005e": "v4",
    "0x0062": "v5p",
    "0x0063": "v5e",
    "0x006f": "v6e",
    "0x0076": "7x",
    "0x007c": "8t",
    "0x0083": "8i",
}


@dataclass(frozen=True)
class Gpu:
    name: str
    architecture: int
    """The compute capability without its dot: 70 for a V100."""


@dataclass(frozen=True)
class Machine:
    platform: str
    glibc: str | None = None
    macos: str | None = None
    driver: str | None = None
    gpus: tuple[Gpu, ...] = ()
    tpus: tuple[str, ...] = ()
    driver_error: str | None = None
    """Why an NVIDIA driver that is installed did not answer."""
    newest_cuda: int = 0
    """The newest major version of CUDA that the driver's library runs, if that is known."""


def detect() -> Machine:
    name = platforms.current()
    if not name.startswith("linux"):
        return Machine(name, macos=_macos())
    return _with_nvidia(Machine(name, _glibc(), tpus=_tpus()))


def _macos() -> str | None:
    """Return the real version of macOS, which reports 10.16 to a Python built for old Macs."""
    if (version := platform.mac_ver()[0]) != "10.16":
        return version or None
    truthful = os.environ | {"SYSTEM_VERSION_COMPAT": "0"}
    return process.run(["sw_vers", "-productVersion"], env=truthful).output.strip()


def processor() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _glibc() -> str | None:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").removeprefix("glibc ") or None
    except (OSError, ValueError):
        return None


def _tpus() -> tuple[str, ...]:
    found = []
    for device in sorted(PCI_DEVICES.glob("*.0")):
        with contextlib.suppress(OSError, KeyError):
            if (device / "vendor").read_text().strip() == _GOOGLE:
                found.append(_TPUS[(device / "device").read_text().strip()])
    return tuple(found)


def _with_nvidia(machine: Machine) -> Machine:
    from jaxlock.hardware import nvml  # ctypes is slow to import

    try:
        driver, found = nvml.query()
    except nvml.DriverError as error:
        return replace(machine, driver_error=str(error))
    gpus = tuple(Gpu(name, 10 * major + minor) for name, major, minor in found)
    return replace(machine, driver=driver, gpus=gpus, newest_cuda=nvml.newest_cuda() if gpus else 0)
