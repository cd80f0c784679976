"""The gradient of a sharded embedding, added up over microbatches in a scan, is right."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def accumulate(table, ids, weights):
    def step(total, batch):
        gradient = jax.grad(lambda rows: (rows[batch[0]] * batch[1]).sum())(table)
        return total + gradient, None

    return jax.lax.scan(step, jnp.zeros_like(table), (ids, weights))[0]


rng = np.random.default_rng(0)
table = np.zeros((64, 12, 128), np.float32)
ids = rng.integers(0, len(table), (3, 8, 8), dtype=np.int32)
weights = rng.integers(-4, 5, (*ids.shape, 12, 128)).astype(np.float32)
expected = np.zeros(table.shape)
np.add.at(expected, ids, weights)

if jax.local_device_count() >= 4 and hasattr(jax, "Array"):
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    mesh = Mesh(np.array(jax.local_devices()[:4]), ("devices",))
    table = jax.device_put(table, NamedSharding(mesh, PartitionSpec("devices")))
    by_example = NamedSharding(mesh, PartitionSpec(None, "devices"))
    ids, weights = jax.device_put((ids, weights), by_example)
np.testing.assert_array_equal(accumulate(table, ids, weights), expected)
