"""A moving sum over a cropped signal with zeros in front, compiled, against NumPy."""

import jax
import numpy as np

signal = np.arange(1, 11, dtype="float32").reshape(1, 10)


@jax.jit
def moving_sum(signal):
    # The interior padding has no effect on one row, but the fault needs it.
    cropped = jax.lax.pad(signal, np.float32(0), [(0, 0, 1), (-2, 0, 0)])
    return jax.lax.reduce_window(cropped, 0.0, jax.lax.add, (1, 3), (1, 1), [(0, 0), (2, 0)])


padded = np.pad(signal[:, 2:], [(0, 0), (2, 0)])
np.testing.assert_array_equal(moving_sum(signal), padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:])
