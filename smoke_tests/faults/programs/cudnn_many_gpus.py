"""A 1x1 convolution, which cuDNN may run as a matrix product, is right on every device."""

import jax
import numpy as np


def convolve(images, kernel):
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(images, kernel, (1, 1), "VALID", dimension_numbers=layout)


rng = np.random.default_rng(0)
images = rng.integers(-2, 3, (jax.local_device_count(), 4, 8, 8, 64)).astype(np.float32)
kernel = rng.integers(-2, 3, (1, 1, 64, 64)).astype(np.float32)
result = jax.pmap(convolve, in_axes=(0, None))(images, kernel)
np.testing.assert_allclose(result, images.astype(np.float64) @ kernel[0, 0], atol=0.01)
