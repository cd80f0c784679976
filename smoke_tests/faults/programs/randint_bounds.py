"""Random positions below a computed limit, compiled, stay below that limit."""

import jax
import numpy as np

lengths = np.full(200, 5, "int32")


@jax.jit
def positions(key, lengths):
    return jax.random.randint(key, lengths.shape, 0, lengths - 2)


got = np.asarray(positions(jax.random.PRNGKey(0), lengths))
assert set(got.tolist()) == {0, 1, 2}, np.unique(got)
