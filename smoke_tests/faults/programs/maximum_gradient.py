"""The gradient of a maximum of computed values reaches the larger one in every row."""

import jax
import jax.numpy as jnp
import numpy as np


def total(points, floor):
    return jnp.maximum(jnp.sqrt(jnp.sum(points * points, axis=-1)), floor).sum()


points = np.random.default_rng(0).normal(size=(2048, 96))
norms = np.linalg.norm(points, axis=-1)
# Each floor is far from its norm, so that rounding cannot decide which is the larger.
floor = np.where(np.arange(len(points)) % 4 == 0, 2 * norms, norms / 2)
expected = np.where((norms > floor)[:, None], points / norms[:, None], 0)
np.testing.assert_allclose(jax.jit(jax.grad(total))(points, floor), expected, atol=1e-4)
