"""Rows sorted by their 30 columns, against NumPy."""

import jax.numpy as jnp
import numpy as np

columns = np.random.RandomState(0).randint(0, 2, (30, 10)).astype("int32")

np.testing.assert_array_equal(jnp.lexsort(list(columns)), np.lexsort(columns))
