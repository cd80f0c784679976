"""A window of a window, where the second would run past the end and so is moved back."""

import jax
import numpy as np

values = np.arange(20, dtype="float32")


@jax.jit
def window(values, first, second):
    outer = jax.lax.dynamic_slice(values, (first,), (8,))
    return jax.lax.dynamic_slice(outer, (second,), (3,))


np.testing.assert_array_equal(window(values, 2, 7), values[2:10][-3:])
