"""A scan that looks up one value with searchsorted at each step compiles, and is right."""

import jax
import jax.numpy as jnp
import numpy as np

edges = np.arange(12, dtype=np.float32)
rates = np.linspace(0.5, 1.6, 12, dtype=np.float32)
times = np.arange(10, dtype=np.float32) + 0.5


@jax.jit
def grow(amounts):
    def step(amounts, time):
        period = jnp.searchsorted(jnp.asarray(edges), time[None])
        return amounts * jnp.asarray(rates)[period], None

    return jax.lax.scan(step, amounts, times)[0]


amounts = np.arange(1, 5, dtype=np.float32)
expected = amounts * rates.astype(np.float64)[np.searchsorted(edges, times)].prod()
np.testing.assert_allclose(grow(amounts), expected, rtol=1e-4)
