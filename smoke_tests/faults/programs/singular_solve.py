"""A batch of singular triangular systems has no finite solution."""

import jax
import numpy as np

matrices = np.array([[[2, 1], [0, 0]], [[3, 5], [0, 0]]], "float32")

got = jax.lax.linalg.triangular_solve(matrices, np.ones((2, 2, 1), "float32"), left_side=True)
assert not np.isfinite(got).all(), got
