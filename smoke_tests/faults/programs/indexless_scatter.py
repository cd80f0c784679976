"""Four additions to one element, by a scatter whose index vectors are empty."""

import jax
import numpy as np

dimensions = jax.lax.ScatterDimensionNumbers(
    update_window_dims=(1,), inserted_window_dims=(), scatter_dims_to_operand_dims=()
)
total, indices = np.zeros(1, "float32"), np.zeros((4, 0), "int32")

got = jax.lax.scatter_add(total, indices, np.ones((4, 1), "float32"), dimensions)
np.testing.assert_array_equal(got, [4])
