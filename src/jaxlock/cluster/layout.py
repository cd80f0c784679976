"""Finds this task's rank and coordinator from the scheduler's variables, never from the network."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

from jaxlock.errors import UsageError

#: Outside a scheduler that numbers its jobs. It is the one that JAX uses on TPU pods.
DEFAULT_PORT = 8476
_TIP = "Start it with srun or mpirun, or give --coordinator, --tasks and --rank."

# mpirun goes first: it also runs inside a Slurm allocation, whose variables then describe that.
_RANKS = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ("TPU_WORKER_ID", "TPU_WORKER_HOSTNAMES"),
    ("JOB_COMPLETION_INDEX", ""),
)


@dataclass(frozen=True)
class Layout:
    rank: int
    size: int
    host: str
    """Where rank 0 is."""
    port: int

    @property
    def coordinator(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def detect(
    env: Mapping[str, str],
    coordinator: str | None = None,
    size: int | None = None,
    rank: int | None = None,
) -> Layout:
    """Return this task's place in its job. The arguments override the scheduler's variables."""
    rank_name, size_name = next((pair for pair in _RANKS if env.get(pair[0])), ("", ""))
    hosts = env.get(size_name) if size_name == "TPU_WORKER_HOSTNAMES" else None
    in_slice = len(hosts.split(",")) if hosts else 0
    # A TPU job may have several slices, each of which numbers its own workers.
    is_multislice = in_slice and env.get("MEGASCALE_NUM_SLICES", "") not in ("", "1")
    if rank is None:
        before = in_slice * _number(env, "MEGASCALE_SLICE_ID", "--rank") if is_multislice else 0
        rank = before + _number(env, rank_name, "--rank")
    if size is None:
        slices = _number(env, "MEGASCALE_NUM_SLICES", "--tasks") if is_multislice else 1
        size = in_slice * slices or _number(env, size_name, "--tasks")
    if size < 2:
        raise UsageError(f"--distributed needs two tasks or more, and this job has {size}", _TIP)
    if rank >= size:
        raise UsageError(f"rank {rank} is not in a job of {size} tasks", "Ranks start at 0.")
    address = coordinator or env.get("JAX_COORDINATOR_ADDRESS") or _first_host(env, rank_name)
    if not address:
        raise UsageError(
            "cannot tell which host has rank 0",
            "Give --coordinator HOST[:PORT], or set JAX_COORDINATOR_ADDRESS.",
        )
    parts = re.fullmatch(r"(?:\[([0-9a-fA-F:]+)\]|([\w.-]+))(?::(\d{1,5}))?", address, re.ASCII)
    if not parts or not 0 < int(parts[3] or 1) < 2**16:
        raise UsageError(f"{address!r} is not HOST or HOST:PORT", "Correct --coordinator.")
    return Layout(rank, size, parts[1] or parts[2], int(parts[3] or _port(env, rank_name)))


def _number(env: Mapping[str, str], name: str, flag: str) -> int:
    if name not in env:
        raise UsageError(f"{flag} was not given, and no scheduler's variables supply it", _TIP)
    if not env[name].isdecimal():
        raise UsageError(f"{name} is {env[name]!r}, not a number", f"Give {flag}.")
    return int(env[name])


def _first_host(env: Mapping[str, str], scheduler: str) -> str | None:
    if scheduler == "TPU_WORKER_ID":
        # Megascale's own port is not for JAX's coordinator.
        multislice_host = env.get("MEGASCALE_COORDINATOR_ADDRESS", "").partition(":")[0]
        return multislice_host or env.get("TPU_WORKER_HOSTNAMES", "").split(",")[0]
    if scheduler == "OMPI_COMM_WORLD_RANK":
        if env.get("OMPI_COMM_WORLD_LOCAL_SIZE") == env.get("OMPI_COMM_WORLD_SIZE"):
            return "127.0.0.1"
        # Open MPI 4 names the host of mpirun, which has rank 0 unless it is a login node.
        launcher = re.search(r"tcp://([\d.]+)", env.get("OMPI_MCA_orte_hnp_uri", ""))
        return launcher[1] if launcher else None
    # node[03-05,09],gpu1 starts with node03.
    nodes = re.sub(r"\[(\d+)[^\]]*\]", r"\1", env.get("SLURM_STEP_NODELIST", ""))
    return nodes.split(",")[0]


def _port(env: Mapping[str, str], scheduler: str) -> int:
    """Return a port that differs between jobs on one node. Under Slurm, JAX uses the same."""
    if env.get("JAX_COORDINATOR_PORT"):
        port = _number(env, "JAX_COORDINATOR_PORT", "--coordinator HOST:PORT")
        if not 0 < port < 2**16:
            raise UsageError(
                f"JAX_COORDINATOR_PORT={port} is not a valid port", "Give a port from 1 to 65535."
            )
        return port
    if scheduler == "OMPI_COMM_WORLD_RANK":
        job = zlib.crc32(env.get("PMIX_NAMESPACE", "").encode())
    elif env.get("SLURM_JOB_ID", "").isdecimal():
        job = int(env["SLURM_JOB_ID"])
    else:
        return DEFAULT_PORT
    return 2**16 - 2**12 + job % 2**12
