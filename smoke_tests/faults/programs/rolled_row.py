"""A row replaced by a rotation of itself, compiled, against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np

grid = np.arange(192, dtype="float32").reshape(3, 64)
expected = grid.copy()
expected[1] = np.roll(grid[1], 7)

got = jax.jit(lambda grid: grid.at[1].set(jnp.roll(grid[1], 7)))(grid)
np.testing.assert_array_equal(got, expected)
