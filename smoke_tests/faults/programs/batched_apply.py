"""A function applied to one element of each row under vmap, against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np

rows = np.arange(1, 13, dtype="float32").reshape(3, 4)
expected = rows.copy()
expected[:, 2] *= -1

got = jax.vmap(lambda row: row.at[2].apply(jnp.negative))(jnp.asarray(rows))
np.testing.assert_array_equal(got, expected)
