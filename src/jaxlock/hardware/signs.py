"""Finds signs of an accelerator that need no driver: PCI devices, device files and variables."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

#: Where /sys, /dev and /usr are.
ROOT = Path("/")

_GOOGLE, _NVIDIA = "0x1ae0", "0x10de"
# Google's network and disk controllers have the same vendor, so the device decides.
_TPUS = {
    "0x0027": "v2 or v3",
    "0x0056": "plc",
    "0x005e": "v4",
    "0x0062": "v5p",
    "0x0063": "v5e",
    "0x006f": "v6e",
    "0x0076": "7x",
    "0x007c": "8t",
    "0x0083": "8i",
}
# GKE, WSL and NixOS keep the driver's libraries in these, where the loader may not look.
_DRIVER_FOLDERS = ("usr/local/nvidia/lib64", "usr/lib/wsl/lib", "run/opengl-driver/lib")
# Each with the values that give a job a GPU. NVIDIA's images say NVIDIA_VISIBLE_DEVICES=all
# wherever they run, and Slurm's other variables are also set in salloc's shell on a login node.
_GPU_VARIABLES = {
    "SLURM_GPUS_ON_NODE": r"[1-9]",
    "SLURM_STEP_GPUS": r"\d",
    "SLURM_JOB_GPUS": r"\d",
    "NVIDIA_VISIBLE_DEVICES": r"\d|GPU-|MIG-",
    "CUDA_VISIBLE_DEVICES": r"\d|GPU-|MIG-",
}
_TPU_VARIABLES = ("TPU_ACCELERATOR_TYPE", "TPU_CHIPS_PER_HOST_BOUNDS")


def tpu_chips() -> tuple[str, ...]:
    return tuple(_TPUS[kind] for _, kind in _pci_devices(_GOOGLE, "device") if kind in _TPUS)


def of_a_tpu() -> str | None:
    """Return what suggests a TPU, other than sysfs."""
    if os.path.exists(ROOT / "dev/accel0"):
        return "/dev/accel0 exists"
    return next((_setting(name) for name in _TPU_VARIABLES if os.environ.get(name)), None)


def of_a_gpu(has_kernel_module: bool) -> str | None:
    """Return what suggests an NVIDIA GPU. Without the kernel module, a device file is stale."""
    for name, pattern in _GPU_VARIABLES.items():
        if re.match(pattern, os.environ.get(name, "")):
            return _setting(name)
    if has_kernel_module and (path := gpu_device_file()):
        return f"{path} exists"
    for device, pci_class in _pci_devices(_NVIDIA, "class"):
        # Class 03 leaves out NVIDIA's switches and sound. vfio-pci keeps a GPU for a guest.
        if pci_class.startswith("0x03") and (device / "driver").resolve().name != "vfio-pci":
            return f"PCI device {device.name} is an NVIDIA GPU"
    return None


def gpu_device_file() -> str | None:
    # WSL has /dev/dxg for any maker's GPU.
    names = ("nvidia0", "nvidiactl", *(["dxg"] if driver_folder() else []))
    return next((f"/dev/{name}" for name in names if os.path.exists(ROOT / "dev" / name)), None)


def driver_folder() -> str | None:
    """Return the folder outside the loader's usual ones that has NVIDIA's driver, if any."""
    found = (x for x in _DRIVER_FOLDERS if os.path.exists(ROOT / x / "libcuda.so.1"))
    return next((f"/{folder}" for folder in found), None)


def cpu_request(has_tpu: bool) -> str | None:
    """Return the variable, with its value, by which the user keeps JAX on the CPU."""
    for name in ("JAX_PLATFORMS", "JAX_PLATFORM_NAME"):
        if os.environ.get(name, "").partition(",")[0].strip().lower() == "cpu":
            return _setting(name)
    # Older releases of Slurm say NoDevFiles in a job that asked for no GPU.
    hiding = re.compile(r"\s*(-\d+|none|NoDevFiles)?\s*", re.IGNORECASE)
    if not has_tpu and hiding.fullmatch(os.environ.get("CUDA_VISIBLE_DEVICES", "unset")):
        return _setting("CUDA_VISIBLE_DEVICES")
    return None


def shared_memory() -> int | None:
    """Return the size of /dev/shm in bytes."""
    with contextlib.suppress(OSError):
        return shutil.disk_usage(ROOT / "dev/shm").total or None  # 0 is a tmpfs with no limit
    return None


def _setting(name: str) -> str:
    return f"{name} is {os.environ[name]!r:.100}"


def _pci_devices(vendor: str, attribute: str) -> Iterator[tuple[Path, str]]:
    """Yield the folder and one attribute of the first function of each of a vendor's devices."""
    for device in sorted((ROOT / "sys/bus/pci/devices").glob("*.0")):
        with contextlib.suppress(OSError):
            if (device / "vendor").read_text().strip() == vendor:
                yield device, (device / attribute).read_text().strip()
