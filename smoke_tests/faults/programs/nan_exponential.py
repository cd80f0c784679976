"""The exponential of a value times a constant NaN, compiled in 64 bits, is NaN."""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)

got = jax.jit(lambda rate: jnp.exp(np.nan * rate))(np.float64(2.5))
assert np.isnan(got), got
