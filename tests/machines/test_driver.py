"""Detection of GPUs and TPUs, against a compiled stand-in for NVIDIA's library. That is no GPU."""

import sys
from dataclasses import replace

import pytest
from support import driver, fleet
from support.driver import Card
from support.tools import run

from jaxlock import hardware
from jaxlock.catalog import Catalog
from jaxlock.hardware import nvml, signs, trouble
from jaxlock.smoke.runner import platform_for

V100, T400 = Card("Tesla V100-SXM2-16GB", 70, 5120), Card("NVIDIA T400", 75, 384)
DENIED = replace(V100, status=driver.NO_PERMISSION)


def node(*cards, **variables):
    return fleet.gpu_node("", "580.65.06", cards, variables=variables)


@pytest.mark.parametrize(
    ("machine", "visible"),
    [
        (node(V100, V100), "GPU-gpu0 GPU-gpu1"),
        # CUDA counts from the fastest, which need not be the newest or the first on the bus.
        (node(T400, V100, CUDA_VISIBLE_DEVICES="0"), "GPU-gpu1"),
        (node(T400, V100, CUDA_VISIBLE_DEVICES="0", CUDA_DEVICE_ORDER="PCI_BUS_ID"), "GPU-gpu0"),
        (node(V100, V100, V100, CUDA_VISIBLE_DEVICES=" 2, 0"), "GPU-gpu2 GPU-gpu0"),
        (node(V100, V100, V100, CUDA_VISIBLE_DEVICES="0,2,-1,1"), "GPU-gpu0 GPU-gpu2"),
        (node(V100, V100, CUDA_VISIBLE_DEVICES="1,7,0"), "GPU-gpu1"),
        (node(V100, V100, CUDA_VISIBLE_DEVICES="0,"), "GPU-gpu0"),
        (node(V100, V100, CUDA_VISIBLE_DEVICES="0,0"), ""),
        (node(V100, V100, CUDA_VISIBLE_DEVICES="GPU-gpu1"), "GPU-gpu1"),
        (node(V100, CUDA_VISIBLE_DEVICES="GPU-g"), "GPU-gpu0"),
        (node(V100, V100, CUDA_VISIBLE_DEVICES="GPU-g"), ""),
        (node(replace(V100, has_uuid=False), CUDA_VISIBLE_DEVICES="GPU-any"), "0"),
        # A GPU of another job has no number for CUDA.
        (node(DENIED, V100, CUDA_VISIBLE_DEVICES="0"), "GPU-gpu1"),
        (node(V100, replace(V100, status=driver.LOST), V100), "GPU-gpu0 GPU-gpu2"),
        (replace(fleet.MIG_SLICE, variables={}), "MIG-gpu1-0"),
        (fleet.MIG_SLICE.under(CUDA_VISIBLE_DEVICES="0"), "GPU-gpu0"),
        (fleet.MIG_SLICE.under(CUDA_VISIBLE_DEVICES="MIG-GPU-gpu1/7/0"), "MIG-gpu1-0"),
    ],
)
def test_the_gpus_that_cuda_gives(enter, machine, visible):
    enter(machine)
    assert [gpu.uuid for gpu in hardware.detect().gpus] == visible.split()


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        (node(DENIED, DENIED), "does not answer: Insufficient Permissions"),
        (node(replace(V100, status=driver.LOST)), "GPU 0 (GPU is lost)"),
        (node(replace(fleet.A100, mig_instances=0)), "MIG mode, with no instance"),
        (fleet.Described("", paths=("dev/nvidiactl",)), "/dev/nvidiactl exists"),
        (fleet.Described("", paths=("dev/accel0",)), "/dev/accel0 exists"),
        (fleet.Described("").under(NVIDIA_VISIBLE_DEVICES="GPU-1"), "NVIDIA_VISIBLE_DEVICES is"),
    ],
)
def test_a_sign_with_no_usable_accelerator(enter, machine, cause):
    enter(machine)
    assert cause in trouble.unusable(hardware.detect()).cause


@pytest.mark.parametrize(
    "machine",
    [
        fleet.Described("", pci=(fleet.GVNIC, ("0x8086", "0x0063", "0x030000"))),
        fleet.Described("", pci=(("0x10de", "0x22a3", "0x068000"),)),  # an NVSwitch
        fleet.Described("").under(NVIDIA_VISIBLE_DEVICES="all", SLURM_GPUS="4"),
        replace(fleet.LOGIN_NODE, paths=("dev/nvidiactl",)),
    ],
)
def test_what_is_no_sign(enter, machine):
    enter(machine)
    assert not hardware.detect().seems_accelerated


def test_a_gpu_that_is_kept_for_a_virtual_machine_is_no_sign(enter):
    enter(fleet.Described("", pci=(fleet.NVIDIA_3D,)))
    (device,) = (signs.ROOT / "sys/bus/pci/devices").iterdir()
    (device / "driver").symlink_to("../../drivers/vfio-pci")
    assert not hardware.detect().seems_accelerated


def test_libcuda_alone_is_enough_to_test_on_the_gpu(enter, driver_library, monkeypatch):
    enter(fleet.Described("", paths=fleet.DEVICE_FILES))
    monkeypatch.setattr(nvml, "CUDA_LIBRARY", str(driver_library / "libcuda.so.1"))
    assert platform_for("cuda12", hardware.detect(), require_device=True) == "gpu"


def test_the_loader_finds_the_driver(home, tmp_path):
    code = "from jaxlock.hardware import detect; x = detect(); print(x.accelerators, x.newest_cuda)"
    found = run(sys.executable, "-c", code, env=driver.variables(tmp_path, "580.65.06"))
    assert found.strip() == "NVIDIA B200 (compute capability 10.0) with driver 580.65.06 13"


def test_jaxlock_and_the_cpu_targets_need_no_wheel_of_nvidias():
    catalog = Catalog()
    records = [catalog.tool(name) for name in ("dev", "image", "pytest")]
    records += (catalog.record(line, "cpu") for line in catalog.lines())
    names = {w.name for record in records for x in record.platforms.values() for w in x.wheels}
    assert [name for name in names if "nvidia" in name or "cuda" in name] == []
