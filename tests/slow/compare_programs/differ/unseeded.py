"""Bootstrap a mean with a seed from the operating system, so that no two runs agree."""

import secrets

import jax
import jax.numpy as jnp
import numpy as np

heights = jnp.asarray(np.random.RandomState(0).normal(170, 8, 200), "float32")
print(f"mean {float(heights.mean()):.3f}")
seed = secrets.randbits(31)
resamples = jax.random.choice(jax.random.PRNGKey(seed), heights, (100, 200))  # cause: seed
print(f"standard error {float(resamples.mean(axis=1).std()):.5f}")
