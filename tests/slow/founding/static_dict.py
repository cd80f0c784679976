"""long-range-arena gives a model's settings to jit as a static dict."""

import sys

import jax
import numpy as np
from flax.core import FrozenDict

settings = {"emb_dim": 4}
embed = jax.jit(lambda x, settings: jax.numpy.tile(x, settings["emb_dim"]), static_argnums=1)
print(embed(np.ones(1), FrozenDict(settings) if "frozen" in sys.argv else settings).sum())
