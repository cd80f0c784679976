"""Matrix products stay right while other threads run kernels on the same device."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np


def multiply_repeatedly(seed):
    # Small integers are exact in bfloat16, and their sums are exact in float32.
    left, right = np.random.default_rng(seed).integers(-2, 3, (2, 256, 256)).astype(np.float64)
    operands = jnp.asarray(left, jnp.bfloat16), jnp.asarray(right, jnp.bfloat16)
    for result in [product(*operands) for _ in range(16)]:
        np.testing.assert_array_equal(result, left @ right)


product = jax.jit(lambda a, b: jnp.matmul(a, b, preferred_element_type=jnp.float32))
with ThreadPoolExecutor(4) as pool:
    list(pool.map(multiply_repeatedly, range(4)))
