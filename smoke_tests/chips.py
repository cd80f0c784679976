"""Devices that are not there: enough of a named chip for its real compiler to build programs."""

import functools
import importlib
import mmap
import pathlib
from typing import Any

import setting

_ARCHITECTURES = {"P100": 60, "V100": 70, "T4": 75, "A100": 80, "H100": 90, "B200": 100}
# CUDA 11's NCCL ends at sm_80, and CUDA 13 starts at sm_75.
_OLDEST, _NEWEST = {"cuda11": (60, 80), "cuda13": (75, 100)}.get(setting.TARGET, (60, 100))
#: The GPUs that the environment must have code for, with their architectures.
GPUS = setting.GPUS or {n: arch for n, arch in _ARCHITECTURES.items() if _OLDEST <= arch <= _NEWEST}

_NAMES_IN_PLUGIN = {
    "P100": "Tesla P100-SXM2-16GB",
    "V100": "Tesla V100-SXM2-16GB",
    "A100": "NVIDIA A100-SXM4-80GB",
    "H100": "NVIDIA H100 80GB HBM3",
    "B200": "NVIDIA B200",
}
TPUS = {"v4": "v4:2x2x1", "v5e": "v5e:2x2", "v5p": "v5p:2x2x1", "v6e": "v6e:2x2"}
#: The chips to compile for.
NAMES = [*TPUS] if setting.FAMILY == "tpu" else [name for name in GPUS if name in _NAMES_IN_PLUGIN]


def _gpu_description(name: str) -> str:
    """The plugin carries a description of each GPU that it knows, as a text proto."""
    package = importlib.import_module(f"jax_plugins.xla_{setting.TARGET}")
    library = pathlib.Path(package.__path__[0], "xla_cuda_plugin.so")
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        middle = data.find(f'device_description_str: "{name}"'.encode())
        if middle < 0:
            raise LookupError(f"the CUDA plugin has no description of the {name}")
        return data[data.rfind(b"gpu_device_info {", 0, middle) : data.find(b"\0", middle)].decode()


@functools.cache
def devices(chip: str) -> list[Any]:
    """Two or more devices of this chip, which can be compiled for and cannot run anything."""
    import jax
    from jax.experimental.topologies import get_topology_desc

    jax.devices()  # registers the plugins
    if chip in TPUS:
        return list(get_topology_desc(TPUS[chip], "tpu").devices)
    description = _gpu_description(_NAMES_IN_PLUGIN[chip])
    topology = get_topology_desc(chip, "cuda", target_config=description, topology="1x1x2")
    return list(topology.devices)
