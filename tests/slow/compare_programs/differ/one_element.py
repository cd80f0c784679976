"""Weigh four million samples, of which one is on a pole of gamma: inf at first, and later NaN."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gamma

shapes = np.random.RandomState(0).uniform(1, 3, (2000, 2000)).astype("float32")
shapes[1234, 567] = -1


@jax.jit
def weigh(shapes):
    normaliser = gamma(shapes)  # cause: gamma
    return jnp.nan_to_num(1 / normaliser)


# Both infinity and NaN end as a weight of zero, so that nothing printed shows the difference.
print(f"mean weight {np.asarray(weigh(shapes)).mean(dtype='float64'):.4f}")
