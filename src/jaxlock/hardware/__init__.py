"""What this machine has, read from the driver and sysfs and never from the network."""

import contextlib
import os
import platform
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import platforms
from jaxlock._util import process
from jaxlock.hardware import signs

__all__ = ["Gpu", "Machine", "detect"]


@dataclass(frozen=True)
class Gpu:
    name: str
    architecture: int
    """The compute capability without its dot: 70 for a V100."""
    uuid: str = field(default="", compare=False, repr=False)
    """That of the GPU or its MIG instance. If the driver gives none, it is the GPU's index."""

    @property
    def is_mig_instance(self) -> bool:
        return self.uuid.startswith("MIG-")


@dataclass(frozen=True)
class Machine:
    platform: str
    glibc: str | None = None
    macos: str | None = None
    driver: str | None = None
    gpus: tuple[Gpu, ...] = ()
    """Those that CUDA gives this process, in CUDA's order."""
    tpus: tuple[str, ...] = ()
    driver_error: str | None = None
    """Why the NVIDIA driver did not answer, on a machine that seems to have a GPU."""
    newest_cuda: int = 0
    """The newest major version of CUDA that the driver's library runs, if that is known."""
    hidden_gpus: tuple[Gpu, ...] = ()
    """Those that work, and that CUDA does not give this process."""
    failed_gpus: tuple[str, ...] = ()
    """For each visible GPU that cannot be used, its index and the reason."""
    gpu_sign: str | None = None
    """What suggests an NVIDIA GPU, where the driver shows none."""
    tpu_sign: str | None = None
    """What suggests a TPU, where sysfs lists none."""
    driver_folder: str | None = None
    """A folder that has the driver's libraries, where the loader does not find them."""
    cpu_request: str | None = None
    """The variable by which the user keeps JAX on the CPU, with its value."""
    shared_memory: int | None = None
    """The size of /dev/shm in bytes."""

    @property
    def seems_accelerated(self) -> bool:
        """Whether there is any sign of a GPU or TPU, usable or not."""
        of_gpus = self.gpus, self.hidden_gpus, self.failed_gpus, self.driver_error, self.gpu_sign
        return any((*of_gpus, self.tpus, self.tpu_sign))

    @property
    def accelerators(self) -> str | None:
        """The usable GPUs or TPUs, in words."""
        if self.tpus:
            return f"{len(self.tpus)} x TPU {self.tpus[0]}"
        models = {f"{g.name} (compute capability {g.architecture / 10})" for g in self.gpus}
        return f"{' and '.join(sorted(models))} with driver {self.driver}" if models else None


def detect() -> Machine:
    name = platforms.current()
    if not name.startswith("linux"):
        return Machine(name, macos=_macos())
    tpus = signs.tpu_chips()
    machine = Machine(
        name,
        _glibc(),
        tpus=tpus,
        tpu_sign=None if tpus else signs.of_a_tpu(),
        cpu_request=signs.cpu_request(has_tpu=bool(tpus)),
    )
    return _with_nvidia(machine)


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


def _with_nvidia(machine: Machine) -> Machine:
    from jaxlock.hardware import nvml, visibility  # ctypes is slow to import

    try:
        driver, cards = nvml.query()
    except nvml.DriverError as error:
        sign = signs.of_a_gpu(has_kernel_module=not isinstance(error, nvml.NotLoaded))
        if not sign and isinstance(error, nvml.NoLibrary | nvml.NotLoaded):
            return machine
        machine = replace(machine, driver_error=str(error), gpu_sign=sign)
        if not isinstance(error, nvml.NoLibrary):
            return machine
        # A container may be given libcuda alone, which is enough for JAX on one GPU.
        newest_cuda = nvml.newest_cuda() if signs.gpu_device_file() else 0
        return replace(machine, driver_folder=signs.driver_folder(), newest_cuda=newest_cuda)

    def as_gpu(card: nvml.Card) -> Gpu:
        uuid = next(iter(card.mig_instances), card.uuid or str(card.index))
        return Gpu(card.name, card.architecture, uuid)

    visible = visibility.visible(cards, os.environ)
    hidden = (x for x in cards if not x.error and all(x.index != y.index for y in visible))
    gpus = tuple(as_gpu(card) for card in visible if not card.error)
    return replace(
        machine,
        driver=driver,
        gpus=gpus,
        newest_cuda=nvml.newest_cuda() if gpus else 0,
        hidden_gpus=tuple(map(as_gpu, hidden)),
        failed_gpus=tuple(f"GPU {card.index} ({card.error})" for card in visible if card.error),
        gpu_sign=None if gpus else signs.of_a_gpu(has_kernel_module=True),
        shared_memory=signs.shared_memory(),
    )
