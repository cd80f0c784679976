"""Outside jit, the gradient of indexing a middle axis reaches every row of the batch."""

import jax
import jax.numpy as jnp
import numpy as np

values, weights = np.random.default_rng(0).normal(size=(2, 256, 8, 128)).astype(np.float32)
for order in (np.arange(8), np.arange(8)[::-1]):
    gradient = jax.grad(lambda x, i: (x[:, i, :] * weights).sum())(
        jnp.asarray(values), jnp.asarray(order)
    )
    np.testing.assert_allclose(gradient, weights[:, np.argsort(order), :], atol=1e-4)
