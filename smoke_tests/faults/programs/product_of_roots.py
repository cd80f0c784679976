"""A division by two different square roots, compiled, against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np

left, right = np.random.RandomState(0).uniform(1, 9, (2, 16)).astype("float32")

got = jax.jit(lambda left, right: 1 / jnp.sqrt(abs(left)) / jnp.sqrt(abs(right)))(left, right)
np.testing.assert_allclose(got, 1 / np.sqrt(left * right), rtol=1e-4)
