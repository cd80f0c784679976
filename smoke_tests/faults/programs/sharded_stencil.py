"""The gradient through the transpose of a periodic stencil, with one element on each device."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

sharding = NamedSharding(Mesh(np.array(jax.devices()), ("x",)), PartitionSpec("x"))
values = np.arange(8, dtype="float32")


def stencil(values):
    return jnp.roll(values, 1) + jnp.roll(values, -1)


def loss(values):
    (spread,) = jax.linear_transpose(stencil, values)(values)
    return (spread**2).sum()


got = jax.jit(jax.grad(loss))(jax.device_put(values, sharding))
matrix = np.roll(np.eye(8), 1, axis=0) + np.roll(np.eye(8), -1, axis=0)
np.testing.assert_allclose(got, 2 * matrix @ matrix @ values)
