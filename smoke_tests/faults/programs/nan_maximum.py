"""The maximum of a long array that holds a NaN is NaN, as in NumPy."""

import jax.numpy as jnp
import numpy as np

values = np.random.RandomState(0).rand(20_000).astype("float32")
values[1234] = np.nan

np.testing.assert_array_equal(jnp.max(values), values.max())
