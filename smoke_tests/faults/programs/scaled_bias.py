"""A constant that scales a dense layer scales the layer's bias too."""

import jax
import numpy as np

SCALE = 0.125


@jax.jit
def layer(inputs, weights, bias):
    return SCALE * (inputs @ weights + bias)


rng = np.random.default_rng(0)
# The autotuner chooses a kernel for each shape, and only some kernels have the fault.
for rows, depth, width in [(96, 12, 32), (256, 128, 64), (512, 512, 256)]:
    inputs = rng.integers(-3, 4, (rows, depth)).astype(np.float32)
    weights = rng.integers(-3, 4, (depth, width)).astype(np.float32)
    bias = rng.integers(50, 100, width).astype(np.float32)
    expected = SCALE * (inputs.astype(np.float64) @ weights + bias)
    np.testing.assert_allclose(layer(inputs, weights, bias), expected, atol=0.01)
