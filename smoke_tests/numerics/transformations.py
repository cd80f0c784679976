"""The ways in which an operation is transformed, compiled and given its inputs."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Function = Callable[..., Any]
#: The name of the axis of devices, for collectives.
AXIS = "devices"


def gradient(function: Function) -> Function:
    """The gradient of sum(g * result) in the first input, with g as an extra last input."""
    return jax.grad(lambda *arrays: jnp.sum(function(*arrays[:-1]) * arrays[-1]))


def vmap_first(function: Function) -> Function:
    return lambda batch, *shared: jax.vmap(lambda x: function(x, *shared))(batch)


def scan_first(function: Function) -> Function:
    return lambda batch, *shared: lax.map(lambda x: function(x, *shared), batch)


def shard_map(function: Function) -> Function:
    if hasattr(jax, "shard_map"):
        mapper = jax.shard_map
    else:
        from jax.experimental.shard_map import shard_map as experimental

        # Its check of replication has no rule for some collectives.
        mapper = functools.partial(experimental, check_rep=False)
    mesh = jax.sharding.Mesh(np.array(jax.local_devices()), (AXIS,))
    spec = jax.sharding.PartitionSpec(AXIS)
    return mapper(lambda x: function(x[0])[None], mesh=mesh, in_specs=spec, out_specs=spec)


def sharded_jit(function: Function) -> Function:
    """Split the first input over the devices, and leave the collectives to the compiler."""

    def run(x: np.ndarray, *others: np.ndarray) -> Any:
        devices = jax.local_devices()[: math.gcd(len(x), jax.local_device_count())]
        mesh = jax.sharding.Mesh(np.array(devices), (AXIS,))
        split = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(AXIS))
        return jax.jit(function)(jax.device_put(x, split), *others)

    return run


def pmap(function: Function) -> Function:
    return jax.pmap(function, AXIS)


@dataclass(frozen=True)
class Transformation:
    apply: Callable[[Function], Function] = lambda function: function
    batched: Literal["none", "first", "all", "devices"] = "none"
    """Which inputs get a new first axis. With "devices" all do, and it has one entry a device."""
    differentiates: bool = False
    compile: Callable[[Function], Function] = jax.jit
    since: tuple[int, ...] = ()
    """The oldest release of jax that is known to run all of its programs."""


TRANSFORMATIONS = {
    "jit": Transformation(),
    "vmap": Transformation(jax.vmap, "all"),
    "vmap_first": Transformation(vmap_first, "first"),
    "scan": Transformation(scan_first, "first"),
    "grad": Transformation(gradient, "none", True),
    "vmap_grad": Transformation(lambda f: jax.vmap(gradient(f)), "all", True),
    "grad_scan": Transformation(lambda f: gradient(scan_first(f)), "first", True),
    "sharded": Transformation(compile=sharded_jit, since=(0, 4, 1)),
    "pmap": Transformation(batched="devices", compile=pmap),
    "pmap_grad": Transformation(gradient, "devices", True, pmap),
    "shard_map": Transformation(shard_map, "devices", since=(0, 4, 13)),
    "grad_shard_map": Transformation(
        lambda f: gradient(shard_map(f)), "devices", True, since=(0, 4, 13)
    ),
}

#: Which inputs the compiled function closes over, and the kind of array that it finds there.
BINDINGS: dict[str, tuple[slice, Function]] = {
    "traced": (slice(0), np.asarray),
    "constant": (slice(1, None), np.asarray),
    "captured": (slice(1), jnp.asarray),
    "folded": (slice(None), jnp.asarray),
}


def run(function: Function, how: Transformation, binding: str, inputs: Sequence[np.ndarray]) -> Any:
    """Compile the transformed function and call it. A gradient's g is always traced."""
    which, convert = BINDINGS[binding]
    positions = range(len(inputs) - how.differentiates)[which]
    constants = {i: convert(inputs[i]) for i in positions}
    traced = {i: array for i, array in enumerate(inputs) if i not in constants}

    def program(*arguments: Any) -> Any:
        arrays = {**constants, **dict(zip(traced, arguments))}
        return how.apply(function)(*(jnp.asarray(arrays[i]) for i in range(len(inputs))))

    return how.compile(program)(*traced.values())
