"""Every difference between releases of JAX and its libraries that the suite has to bridge."""

import contextlib
import importlib.util
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec

JAX = tuple(int(part) for part in jax.__version__.split(".")[:3])


def first(*paths: str) -> Any:
    """The first of these `module:name` paths that exists."""
    for path in paths:
        module, _, name = path.partition(":")
        try:
            return getattr(importlib.import_module(module), name)
        except (ImportError, AttributeError):
            continue
    raise ImportError(f"jax {jax.__version__} has none of {', '.join(paths)}")


Primitive = first("jax.extend.core:Primitive", "jax.core:Primitive")
Literal = first("jax.extend.core:Literal", "jax.core:Literal")
shard_map = first("jax:shard_map", "jax.experimental.shard_map:shard_map")

#: The primitive behind jax.jit, under each name that it has had.
JIT_PRIMITIVES = ("jit", "pjit")

#: Before 0.6 the plugin's compiler asks the driver for a device.
CAN_COMPILE_FOR_ABSENT_GPU = JAX >= (0, 6, 0)


def put_sharded(shards: Sequence[Any], devices: Sequence[Any]) -> Any:
    """Stack one pytree per device along a new first axis, each on its device."""
    if JAX < (0, 8, 0):
        return first("jax:device_put_sharded")(shards, devices)
    sharding = NamedSharding(Mesh(np.array(devices), ("d",)), PartitionSpec("d"))
    return jax.tree_util.tree_map(lambda *xs: jax.device_put(np.stack(xs), sharding), *shards)


def put_replicated(tree: Any, devices: Sequence[Any]) -> Any:
    """One copy of a pytree on each device, along a new first axis."""
    if JAX < (0, 8, 0):
        return first("jax:device_put_replicated")(tree, devices)
    return put_sharded([tree] * len(devices), devices)


def lowering_for(mesh: Mesh) -> Any:
    """A context in which Pallas takes its chip from this mesh and not from the default device."""
    if hasattr(jax.sharding, "AbstractDevice"):
        return jax.sharding.use_abstract_mesh(mesh.abstract_mesh)
    return contextlib.nullcontext()


def pallas_options(family: str) -> dict[str, Any]:
    """Triton, since the default of 0.10, Mosaic GPU, builds for nothing before the H100."""
    if family == "cuda" and JAX[:2] == (0, 10):
        return {"compiler_params": first("jax.experimental.pallas.triton:CompilerParams")()}
    return {}


def scan_layout(params: dict[str, Any]) -> tuple[int, int]:
    """How many of a scan equation's inputs are constants, and how many are carried."""
    if "num_consts" in params:
        return params["num_consts"], params["num_carry"]
    consts, carry, _ = params["ft_in"].unpack()
    return len(consts), len(carry)


def nnx() -> Any:
    import flax

    for name in ("flax.nnx", "flax.experimental.nnx"):
        if importlib.util.find_spec(name):
            return importlib.import_module(name)
    pytest.skip(f"flax {flax.__version__} has no NNX")


def nnx_split(module: Any) -> tuple[Any, Callable[[Any], Any]]:
    """An NNX module's state, and the function that makes the module again from a state."""
    if nnx().__name__ == "flax.experimental.nnx" and hasattr(module, "split"):
        state, graph = module.split()
        return state, graph.merge
    graph, state = nnx().split(module)
    return state, lambda state: nnx().merge(graph, state)


def join_job(coordinator: str, size: int, rank: int, local_device_ids: Sequence[int]) -> None:
    """With all four given, JAX asks no scheduler and no metadata server."""
    if "jax_cpu_collectives_implementation" in jax.config.values:
        jax.config.update("jax_cpu_collectives_implementation", "gloo")
    else:
        jax.config.update("jax_cpu_enable_gloo_collectives", True)
    known = inspect.signature(jax.distributed.initialize).parameters
    # The coordinator listens on every interface unless it is told otherwise.
    local = coordinator.startswith("127.") and "coordinator_bind_address" in known
    options = {"coordinator_bind_address": coordinator} if local else {}
    jax.distributed.initialize(coordinator, size, rank, local_device_ids, **options)
