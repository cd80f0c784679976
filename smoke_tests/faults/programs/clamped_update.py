"""An update whose constant start is out of range moves back until it fits."""

import jax
import numpy as np


@jax.jit
def overwrite(blocks):
    rows = blocks[:, 40]
    return jax.lax.dynamic_update_slice(rows, 2 * rows[:1, :, :6] + 1, (1, 1, 27))


blocks = np.arange(4 * 50 * 30, dtype=np.int32).reshape(4, 50, 1, 30)
expected = blocks[:, 40].copy()
expected[1, 0, 24:] = 2 * expected[0, 0, :6] + 1
np.testing.assert_array_equal(overwrite(blocks), expected)
