"""Independent matrix products, which XLA may run at the same time, are all right."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def products(pairs):
    return [jnp.matmul(a, b, preferred_element_type=jnp.float32) for a, b in pairs]


# Small integers are exact in bfloat16, and their sums are exact in float32.
pairs = np.random.default_rng(0).integers(-2, 3, (8, 2, 256, 256)).astype(np.float64)
operands = [(jnp.asarray(a, jnp.bfloat16), jnp.asarray(b, jnp.bfloat16)) for a, b in pairs]
expected = pairs[:, 0] @ pairs[:, 1]
for results in [products(operands) for _ in range(8)]:
    np.testing.assert_array_equal(np.stack(results), expected)
