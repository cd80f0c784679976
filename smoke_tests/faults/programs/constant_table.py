"""Columns picked from a constant table, compiled, against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np

values = np.arange(24, dtype="int32").reshape(3, 8)
table = jnp.asarray(values)

got = jax.jit(lambda: table[:, jnp.arange(8)] * 2)()
np.testing.assert_array_equal(got, values * 2)
