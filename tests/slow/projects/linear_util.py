"""Fits a line with Haiku, through one of JAX's wrapped functions."""

import haiku as hk
import jax
import numpy as np
from jax import linear_util

x = np.linspace(-1, 1, 16, dtype=np.float32)[:, None]
model = hk.transform(lambda x: hk.Linear(1)(x))
wrapped = linear_util.wrap_init(lambda p: ((model.apply(p, None, x) - 3 * x) ** 2).mean())
loss = jax.jit(jax.value_and_grad(wrapped.call_wrapped))
params = model.init(jax.random.PRNGKey(0), x)
for _ in range(60):
    value, gradient = loss(params)
    params = jax.tree_util.tree_map(lambda p, g: p - 0.5 * g, params, gradient)
assert value < 1e-3, value
