"""Described machines: a stand-in driver, sysfs, /dev and variables. None of them is hardware."""

from dataclasses import dataclass, field, replace

from jaxlock import hardware, platforms
from jaxlock._util import files
from jaxlock.hardware import nvml, signs
from support import driver
from support.driver import Card

NVIDIA_3D, NVIDIA_VGA = ("0x10de", "0x20b2", "0x030200"), ("0x10de", "0x2684", "0x030000")
#: The network card of every Google Cloud machine, which has the vendor of the TPUs.
GVNIC = ("0x1ae0", "0x0042", "0x020000")
DEVICE_FILES = ("dev/nvidiactl", "dev/nvidia0")
A100, H100 = Card("NVIDIA A100-SXM4-80GB", 80, 6912), Card("NVIDIA H100 80GB HBM3", 90, 16896)


@dataclass(frozen=True)
class Described:
    source: str
    """Where its facts come from."""
    driver: str | None = None
    """The version of the driver whose library the loader finds."""
    cards: tuple[Card, ...] = ()
    status: int = 0
    """What the driver answers when it is started."""
    pci: tuple[tuple[str, str, str], ...] = ()
    """The vendor, device and class of each PCI device."""
    paths: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    platform: str = "linux-64"
    shared_memory: int = 2**36
    host: str = "gpu"

    def under(self, **variables):
        return replace(self, variables=self.variables | variables)

    def enter(self, root, library, monkeypatch):
        """Make this process see the machine. `library` is the folder of the stand-in driver."""
        for slot, values in enumerate(self.pci):
            for name, value in zip(("vendor", "device", "class"), values, strict=True):
                path = root / f"sys/bus/pci/devices/0000:{slot:02x}:00.0" / name
                files.write_text(path, f"{value}\n")
        for path in self.paths:
            files.write_text(root / path, "")
        found = library / "libnvidia-ml.so.1" if self.driver else "libnvidia-absent.so.1"
        described = driver.description(self.driver, self.cards, self.status, self.host)
        for name, value in (described | self.variables).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(signs, "ROOT", root)
        monkeypatch.setattr(signs, "shared_memory", lambda: self.shared_memory)
        monkeypatch.setattr(nvml, "LIBRARY", str(found))
        monkeypatch.setattr(nvml, "CUDA_LIBRARY", str(found))
        monkeypatch.setattr(platforms, "current", lambda: self.platform)
        monkeypatch.setattr(hardware, "_glibc", lambda: "2.35")


def gpu_node(source, version, cards, **more):
    return Described(
        source, version, cards, **{"pci": (NVIDIA_3D,) * len(cards), "paths": DEVICE_FILES} | more
    )


WORKSTATION = gpu_node(
    "CUDA's programming guide, 'Environment variables': CUDA puts the fastest GPU first, while "
    "NVML lists by PCI address. NVIDIA's table of compute capabilities.",
    "580.65.06",
    (Card("Quadro K620", 50, 384), Card("NVIDIA GeForce RTX 4090", 89, 16384)),
    pci=(NVIDIA_VGA,) * 2,
)
SLURM_NODE = gpu_node(
    "Slurm's guide to generic resources, and sbatch's manual on --gpus-per-task.",
    "535.161.08",
    (A100,) * 8,
    variables={"SLURM_GPUS_ON_NODE": "8", "CUDA_VISIBLE_DEVICES": "0,1,2,3"},
)
LOGIN_NODE = Described(
    "NVML's reference: nvmlInit answers 9 where the library is installed and no driver runs.",
    "535.161.08",
    status=driver.NOT_LOADED,
)
GKE_POD = Described(
    "GoogleCloudPlatform/container-engine-accelerators: the device plugin passes the device files "
    "and mounts the driver at /usr/local/nvidia, and sets no library path.",
    pci=(GVNIC, NVIDIA_3D),
    paths=(*DEVICE_FILES, "usr/local/nvidia/lib64/libcuda.so.1"),
)
MIG_SLICE = gpu_node(
    "NVIDIA's MIG user guide: an instance is named MIG-<UUID> in CUDA_VISIBLE_DEVICES, NVML lists "
    "its GPU, CUDA uses no whole GPU beside an instance, and NCCL is not supported.",
    "580.65.06",
    (A100, replace(A100, mig_instances=7)),
    variables={"CUDA_VISIBLE_DEVICES": "MIG-gpu1-3"},
)
WSL2 = Described(
    "NVIDIA's CUDA on WSL guide: the only device file is /dev/dxg, the libraries are in "
    "/usr/lib/wsl/lib, the version is the Windows driver's, and NVML lacks some queries. "
    "The PCI bus shows Microsoft's virtual device.",
    "581.29",
    (Card("NVIDIA GeForce RTX 3080", 86, has_uuid=False),),
    pci=(("0x1414", "0x008e", "0x030200"),),
    paths=("dev/dxg", "usr/lib/wsl/lib/libcuda.so.1"),
)
GH200 = gpu_node(
    "NVIDIA's table of compute capabilities. Its Grace CPU is an Arm.",
    "580.65.06",
    (Card("NVIDIA GH200 480GB", 90, 16896),),
    platform="linux-aarch64",
)
B200 = gpu_node(
    "NVIDIA's table of compute capabilities, and the known fault cublas-blackwell.",
    "580.65.06",
    (Card("NVIDIA B200", 100, 18944),) * 8,
)
ONE_LOST_GPU = gpu_node(
    "NVML's reference: a GPU that has fallen off the bus is still counted, and answers 15.",
    "580.65.06",
    (H100, H100, H100, replace(H100, status=driver.LOST), H100, H100, H100, H100),
)
TPU_VM = Described(
    "jax/_src/hardware_utils.py for the PCI ids. A v5litepod-8 is one host with eight chips.",
    pci=(GVNIC, *[("0x1ae0", "0x0063", "0xff0000")] * 8),
    paths=("dev/vfio/0",),
)
TPU_WORKER = Described(
    "jax/_src/clusters/cloud_tpu_cluster.py and jax/_src/test_multiprocess.py for the variables. "
    "A v4-32 is four hosts with four chips each.",
    pci=(GVNIC, *[("0x1ae0", "0x005e", "0xff0000")] * 4),
    paths=("dev/accel0",),
    variables={
        "TPU_ACCELERATOR_TYPE": "v4-32",
        "TPU_WORKER_ID": "2",
        "TPU_WORKER_HOSTNAMES": "w0,w1,w2,w3",
        "TPU_HOST_BOUNDS": "1,1,4",
        "TPU_CHIPS_PER_HOST_BOUNDS": "2,2,1",
    },
)
