"""Squared lengths of 40,000 rotated points, compiled, against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np

points = np.random.RandomState(0).randn(40_000, 3).astype("float32")
turn = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]], "float32")

got = jax.jit(jax.vmap(lambda point: jnp.sum((jnp.asarray(turn) @ point) ** 2)))(points)
np.testing.assert_allclose(got, ((points @ turn.T) ** 2).sum(1), rtol=1e-3, atol=1e-4)
