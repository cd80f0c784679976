"""Flax 0.4.1 derives other keys from the same seed, so the initial weights differ."""

import flax.linen as nn
import jax
import jax.numpy as jnp


class Model(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(1)(nn.relu(nn.Dense(4)(x)))


x = jnp.ones((2, 3))
weights = Model().init(jax.random.PRNGKey(0), x)
print("output", float(Model().apply(weights, x).sum()))
