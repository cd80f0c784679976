"""A convolution that crops each row on the left and pads it on the right, against NumPy."""

import jax
import numpy as np

random = np.random.RandomState(0)
image = random.rand(1, 12, 7, 8).astype("float32")
kernel = random.rand(1, 1, 8, 4).astype("float32")

got = jax.lax.conv_general_dilated(
    image, kernel, (1, 1), [(0, 0), (-3, 2)], dimension_numbers=("NHWC", "HWIO", "NHWC")
)
shifted = np.pad(image[:, :, 3:], [(0, 0), (0, 0), (0, 2), (0, 0)])
np.testing.assert_allclose(got, shifted @ kernel[0, 0], atol=1e-4)
