"""Print the error of the saved factors on other ratings."""

import sys

import jax.numpy as jnp
import numpy as np

from .model import error, ratings

factors = {name: jnp.asarray(array) for name, array in np.load(sys.argv[1]).items()}
print(f"test error {float(error(factors, *ratings(1))):.6f}")
