"""An absolute value that is clamped from both sides, as an index is, keeps its value."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def clamp_and_look_up(offsets, table):
    distances = jnp.abs(offsets)
    clamped = jnp.maximum(jnp.minimum(distances, len(table) - 1), 0)
    return clamped, jnp.take(table, distances, mode="clip")


offsets = np.arange(-40, 41, dtype=np.int32)
table = np.arange(100, 125, dtype=np.int32)
clamped, found = clamp_and_look_up(offsets, table)
expected = np.clip(np.abs(offsets), 0, len(table) - 1)
np.testing.assert_array_equal(clamped, expected)
np.testing.assert_array_equal(found, table[expected])
