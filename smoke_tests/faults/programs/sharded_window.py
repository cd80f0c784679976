"""A sharded window that would run past the end of its array, and so is moved back."""

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

sharding = NamedSharding(Mesh(np.array(jax.devices()[:2]), ("x",)), PartitionSpec("x"))
values = np.arange(12, dtype="float32")


@jax.jit
def window(values, start):
    return jax.lax.with_sharding_constraint(jax.lax.dynamic_slice(values, (start,), (8,)), sharding)


np.testing.assert_array_equal(window(values, 9), values[4:])
