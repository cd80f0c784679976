"""Operations that run one at a time use their own scalars, and not those of an earlier one."""

import jax
import jax.numpy as jnp
import numpy as np

with jax.disable_jit():
    for number in (81.0, 400.0, 2.25):
        np.testing.assert_allclose(jnp.sqrt(number), np.sqrt(number), rtol=1e-4)
        np.testing.assert_array_equal(jnp.full(5, 3.0) + 2, np.full(5, 5.0))
