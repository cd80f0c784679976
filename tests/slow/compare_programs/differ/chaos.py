"""Run a chaotic recurrent network, which magnifies the last bit of each product and each tanh."""

import jax
import jax.numpy as jnp
import numpy as np

rng = np.random.RandomState(0)
couplings = jnp.asarray(4 * rng.randn(100, 100) / 10, "float32")
activity = jnp.asarray(rng.randn(100), "float32")


@jax.jit
def advance(activity):
    return jnp.tanh(couplings @ activity)  # cause: iteration


for number in range(1, 121):
    activity = advance(activity)
    if number in (1, 2, 5, 10, 20, 40, 120):
        print(f"step {number} first neuron {float(activity[0]):.7f}")
