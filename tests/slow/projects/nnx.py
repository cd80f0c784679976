"""Fits a line with NNX, averaging the loss over the devices with shard_map."""

import jax
import numpy as np
from flax import nnx
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

x = np.linspace(-1, 1, 16, dtype=np.float32)[:, None]
graph, state = nnx.split(nnx.Linear(1, 1, rngs=nnx.Rngs(0)))


def on_each_device(state, x):
    return jax.lax.pmean(((nnx.merge(graph, state)(x) - 3 * x) ** 2).mean(), "data")


mesh = Mesh(np.array(jax.devices()), ("data",))
sharded = jax.shard_map(on_each_device, mesh=mesh, in_specs=(P(), P("data")), out_specs=P())
loss = jax.jit(jax.value_and_grad(sharded))
for _ in range(60):
    value, gradient = loss(state, x)
    state = jax.tree.map(lambda p, g: p - 0.5 * g, state, gradient)
assert value < 1e-3, value
