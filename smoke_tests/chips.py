"""Devices that are not there: enough of a named chip for its real compiler to build programs."""

import functools
from typing import Any

import setting

_ARCHITECTURES = {
    "P100": 60,
    "V100": 70,
    "T4": 75,
    "A100": 80,
    "H100": 90,
    "B200": 100,
    "RTX5090": 120,
}
# CUDA 13 starts at sm_75. CUDA 11's NCCL ends at sm_80, and the plugins before 0.6 at sm_90.
_OLDEST = 75 if setting.TARGET == "cuda13" else 60
_NEWEST = 80 if setting.TARGET == "cuda11" else 90 if setting.JAX < (0, 6) else 120
#: The GPUs that the environment must have code for, with their architectures.
GPUS = setting.GPUS or {
    name: arch
    for name, arch in _ARCHITECTURES.items()
    if _OLDEST <= arch <= _NEWEST and not any(a <= arch <= b for a, b in setting.UNSUPPORTED)
}

# The driver's name for it, its cores, and the most shared memory for a block in KiB.
_COMPILED_FOR = {
    "P100": ("Tesla P100-SXM2-16GB", 56, 48),
    "V100": ("Tesla V100-SXM2-16GB", 80, 96),
    "A100": ("NVIDIA A100-SXM4-80GB", 108, 163),
    "H100": ("NVIDIA H100 80GB HBM3", 132, 227),
    "B200": ("NVIDIA B200", 148, 227),
    # Pallas knows this chip only by its name in workstations, unless the device is present.
    "RTX5090": ("NVIDIA RTX PRO 6000", 170, 99),
}
TPUS = {"v4": "v4:2x2x1", "v5e": "v5e:2x2", "v5p": "v5p:2x2x1", "v6e": "v6e:2x2"}
#: The chips to compile for.
NAMES = [*TPUS] if setting.FAMILY == "tpu" else [name for name in GPUS if name in _COMPILED_FOR]


def _gpu_description(name: str) -> str:
    """What XLA would ask the driver. Bandwidth, cache and clock only steer its cost model."""
    model, cores, shared = _COMPILED_FOR[name]
    major, minor = divmod(GPUS[name], 10)
    limits = {
        "core_count": cores,
        "fpus_per_core": 128 if major >= 9 else 64,
        "threads_per_warp": 32,
        "threads_per_block_limit": 1024,
        "threads_per_core_limit": 1536 if major == 12 else 2048,
        "registers_per_block_limit": 1 << 16,
        "registers_per_core_limit": 1 << 16,
        "shared_memory_per_block": 48 << 10,
        "shared_memory_per_block_optin": shared << 10,
        "shared_memory_per_core": (shared + 1) << 10,
        "block_dim_limit_x": (1 << 31) - 1,
        "block_dim_limit_y": (1 << 16) - 1,
        "block_dim_limit_z": (1 << 16) - 1,
        "device_memory_size": 16 << 30,
        "memory_bandwidth": 10**12,
        "l2_cache_size": 4 << 20,
        "clock_rate_ghz": 1.5,
    }
    fields = " ".join(f"{key}: {value}" for key, value in limits.items())
    return (
        f"gpu_device_info {{ {fields} "
        f"cuda_compute_capability {{ major: {major} minor: {minor} }} }} "
        f'platform_name: "CUDA" dnn_version_info {{ major: 9 }} device_description_str: "{model}"'
    )


@functools.cache
def devices(chip: str) -> list[Any]:
    """Two or more devices of this chip, which can be compiled for and cannot run anything."""
    import jax
    from jax.experimental.topologies import get_topology_desc

    jax.devices()  # registers the plugins
    if chip in TPUS:
        return list(get_topology_desc(TPUS[chip], "tpu").devices)
    description = _gpu_description(chip)
    topology = get_topology_desc(chip, "cuda", target_config=description, topology="1x1x2")
    return list(topology.devices)
