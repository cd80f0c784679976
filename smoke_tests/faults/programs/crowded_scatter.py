"""Adding many floats into one bin takes about as long as spreading them over many bins."""

import timeit

import jax
import jax.numpy as jnp
import numpy as np

COUNT, BINS = 100_000, 4096
histogram = jax.jit(lambda bins, weights: jnp.zeros(BINS, jnp.float32).at[bins].add(weights))
weights = jnp.ones(COUNT, jnp.float32)


def seconds_to_count(bins):
    on_device = jnp.asarray(bins)
    np.testing.assert_array_equal(histogram(on_device, weights), np.bincount(bins, minlength=BINS))
    runs = timeit.repeat(
        lambda: histogram(on_device, weights).block_until_ready(), number=1, repeat=3
    )
    return min(runs)


spread = seconds_to_count(np.arange(COUNT, dtype=np.int32) % BINS)
crowded = seconds_to_count(np.zeros(COUNT, np.int32))
assert crowded < max(100 * spread, 0.02), f"one bin took {crowded:.3f} s, and many {spread:.5f} s"
