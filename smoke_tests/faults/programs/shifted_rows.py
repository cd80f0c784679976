"""Rows shifted down by one and then reshaped, compiled, against NumPy."""

import jax
import numpy as np

history = np.arange(60, dtype="float32").reshape(6, 10)


@jax.jit
def advance(history):
    decayed = history * 0.5
    return decayed.at[1:].set(decayed[:-1]).reshape(1, 6, 10)


expected = history[[0, 0, 1, 2, 3, 4]] * 0.5
np.testing.assert_array_equal(advance(history)[0], expected)

# This part is right by default. It rules out a cure on the releases where that cure aborts here.
image = np.random.RandomState(0).rand(600, 600).astype("float32")
pooled = jax.jit(lambda image: image.reshape(300, 2, 300, 2).mean((1, 3)))(image)
np.testing.assert_allclose(pooled, image.reshape(300, 2, 300, 2).mean((1, 3)), rtol=1e-4)
