"""Says why JAX cannot use a machine's accelerators, or all of them, and what cures that."""

import os
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

from jaxlock._util import process
from jaxlock._util.console import size
from jaxlock.errors import JaxlockError
from jaxlock.hardware import Machine, nvml, signs

BY_FLAG = "To use the CPU, give --target cpu."
#: What NCCL's guide gives a container. Docker's and Kubernetes' default is 64 MiB.
_SHARED_MEMORY_FOR_NCCL = 2**30
_PASS_IN = "In a container, pass the GPUs in (--gpus all, or --nv for Apptainer)."
# A process in which CUDA has started cannot fork, or change the GPUs that it sees.
_START_CUDA = "import ctypes, sys; print('cuInit gave', ctypes.CDLL(sys.argv[1]).cuInit(0))"
_SECONDS_TO_START = 60
#: By the error's number in cuda.h.
_CUDA_CURES = {
    34: "Take the CUDA toolkit's `stubs` folder off LD_LIBRARY_PATH.",
    100: "Check CUDA_VISIBLE_DEVICES, and that the job or container was given a GPU.",
    802: "Start nvidia-fabricmanager, of the same version as the driver.",
    803: "Take CUDA's `compat` folder off LD_LIBRARY_PATH, or reboot if the driver was upgraded.",
    804: "Take CUDA's `compat` folder off LD_LIBRARY_PATH, since this GPU does not support it.",
    999: "Load the kernel module nvidia_uvm again, or reboot. A suspend often causes this.",
}


class Trouble(NamedTuple):
    cause: str
    cure: str

    def as_error(self, for_the_cpu: str = BY_FLAG) -> JaxlockError:
        """Return the error that stops a command. `for_the_cpu` says how to ask for the CPU."""
        return JaxlockError(f"JAX would run on the CPU: {self.cause}", f"{self.cure} {for_the_cpu}")


def unusable(machine: Machine) -> Trouble | None:
    """Return why the machine has no usable accelerator, if there is a sign of one."""
    if machine.gpus or machine.tpus:
        return None
    if machine.driver_error:
        return _of_the_driver(machine)
    if machine.failed_gpus:
        cause = f"no GPU can be used: {', '.join(machine.failed_gpus)}"
        return Trouble(
            cause, "See what `nvidia-smi -L` says, and tell the machine's administrator."
        )
    if machine.hidden_gpus:
        value = os.environ.get("CUDA_VISIBLE_DEVICES", "")
        cause = f"CUDA_VISIBLE_DEVICES is {value!r:.100}, which hides every GPU"
        return Trouble(cause, "Unset it, or give it indexes or UUIDs from `nvidia-smi -L`.")
    if machine.gpu_sign:
        cause = f"{machine.gpu_sign}, but the NVIDIA driver shows this process no GPU"
        return Trouble(cause, f"In a job, ask for one (--gres=gpu:1 under Slurm). {_PASS_IN}")
    if machine.tpu_sign:
        cause = f"{machine.tpu_sign}, but sysfs lists no TPU chip that JAX knows"
        return Trouble(
            cause, "In a container, pass the chips in (--privileged, or google.com/tpu)."
        )
    return None


def _of_the_driver(machine: Machine) -> Trouble:
    cause = f"the NVIDIA driver does not answer: {machine.driver_error}"
    cause = f"{machine.gpu_sign}, but {cause}" if machine.gpu_sign else cause
    if machine.driver_folder:
        return Trouble(cause, f"Add {machine.driver_folder} to LD_LIBRARY_PATH.")
    cure = (
        "Get `nvidia-smi` to work: install the driver, or reboot if it was upgraded. "
        f"In a job, ask for a GPU. {_PASS_IN}"
    )
    return Trouble(cause, cure)


def of_starting_cuda() -> Trouble | None:
    """Start CUDA in a process of its own, and return why that fails although the driver answers."""
    if not signs.gpu_device_file():
        return None
    command = [sys.executable, "-I", "-S", "-c", _START_CUDA, nvml.CUDA_LIBRARY]
    finished = process.run(command, check=False, timeout=_SECONDS_TO_START)
    if "OSError" in finished.output:
        cure = "In a container, set NVIDIA_DRIVER_CAPABILITIES=compute,utility."
        return Trouble(f"{nvml.CUDA_LIBRARY} cannot be loaded", f"{cure} Else install the driver.")
    if not (failure := re.search(r"cuInit gave ([1-9]\d*)", finished.output)):
        return None
    cure = _CUDA_CURES.get(int(failure[1]), "See what `nvidia-smi` says.")
    return Trouble(f"CUDA does not start: cuInit fails with error {failure[1]}", cure)


def partial(machine: Machine) -> Iterator[Trouble]:
    """Yield what is wrong with a machine on which some GPUs work."""
    if machine.gpus and machine.failed_gpus:
        cure = "If JAX does not start, leave it out of CUDA_VISIBLE_DEVICES."
        yield from (Trouble(f"{gpu} cannot be used", cure) for gpu in machine.failed_gpus)
    if len(machine.gpus) > 1 and 0 < (machine.shared_memory or 0) < _SHARED_MEMORY_FOR_NCCL // 2:
        cause = f"/dev/shm holds {size(machine.shared_memory or 0)}, which NCCL may run out of"
        yield Trouble(cause, "Give the container --shm-size=1g, or an emptyDir in memory there.")
