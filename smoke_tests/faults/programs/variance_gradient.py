"""The compiled gradient of rows that are divided by their deviation, against its closed form."""

import jax
import jax.numpy as jnp
import numpy as np

rows, weights = np.random.RandomState(0).randn(2, 64, 128, 64).astype("float32")


def loss(rows, weights):
    return jnp.sum(weights * rows * jax.lax.rsqrt(rows.var(-1, keepdims=True) + 1))


got = jax.jit(jax.grad(loss))(rows, weights)

x, w = rows.astype("float64"), weights.astype("float64")
scale = (x.var(-1, keepdims=True) + 1) ** -0.5
expected = w * scale - (w * x).mean(-1, keepdims=True) * scale**3 * (x - x.mean(-1, keepdims=True))
np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-4)
