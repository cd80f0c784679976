"""Random 8-bit integers below 150 should all be about equally frequent."""

import jax
import numpy as np

draws = jax.random.randint(jax.random.PRNGKey(0), (150_000,), 0, 150, dtype="uint8")

# Each count is 1,000 on average, with a standard deviation of 32.
counts = np.bincount(np.asarray(draws), minlength=150)
np.testing.assert_allclose(counts, 1000, atol=200)
