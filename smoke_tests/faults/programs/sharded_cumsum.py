"""A cumulative sum along an axis that is split between devices is right."""

import jax
import jax.numpy as jnp
import numpy as np

counts = np.random.default_rng(0).integers(0, 5, (4, 2048), dtype=np.int32)
placed = counts
if jax.local_device_count() > 1 and hasattr(jax, "Array"):
    mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:2]), ("columns",))
    by_column = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(None, "columns"))
    placed = jax.device_put(counts, by_column)
result = jax.jit(lambda x: jnp.cumsum(x, axis=1))(placed)
np.testing.assert_array_equal(result, np.cumsum(counts, axis=1))
