"""A running total along a sharded axis, against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

mesh = Mesh(np.array(jax.devices()).reshape(4, 2), ("rows", "columns"))
counts = np.random.RandomState(0).randint(0, 9, (8, 1024)).astype("int32")
sharded = jax.device_put(counts, NamedSharding(mesh, PartitionSpec("rows", "columns")))

got = jax.jit(lambda counts: jnp.cumsum(counts, axis=1))(sharded)
np.testing.assert_array_equal(got, counts.cumsum(1))
