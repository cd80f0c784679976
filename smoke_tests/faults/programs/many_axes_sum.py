"""A sum of products along one of seven axes, compiled, against NumPy."""

import jax
import numpy as np

field, weights = np.random.RandomState(0).rand(2, 4, 1, 3, 2, 8, 8, 8).astype("float32")

got = jax.jit(lambda field, weights: (field * weights).sum(3))(field, weights)
np.testing.assert_allclose(got, (field * weights).sum(3), rtol=1e-4)
