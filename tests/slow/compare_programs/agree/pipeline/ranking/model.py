"""The ratings, and the model's error on them."""

import jax.numpy as jnp
import numpy as np


def ratings(seed):
    rng = np.random.RandomState(seed)
    return rng.randint(0, 30, 200), rng.randint(0, 20, 200), rng.rand(200).astype("float32")


def error(factors, users, items, stars):
    predicted = jnp.einsum("nk,nk->n", factors["users"][users], factors["items"][items])
    return jnp.mean((predicted - stars) ** 2)
