"""Fit the factors, and save them in the file that the argument names."""

import sys

import jax
import numpy as np
import optax

from .model import error, ratings

users_key, items_key = jax.random.split(jax.random.PRNGKey(0))
factors = {
    "users": 0.3 * jax.random.normal(users_key, (30, 4)),
    "items": 0.3 * jax.random.normal(items_key, (20, 4)),
}
optimiser = optax.rmsprop(0.02)
state = optimiser.init(factors)
loss_and_gradients = jax.jit(jax.value_and_grad(error))
for _ in range(5):
    loss, gradients = loss_and_gradients(factors, *ratings(0))
    updates, state = optimiser.update(gradients, state)
    factors = optax.apply_updates(factors, updates)
    print(f"training error {float(loss):.6f}")
np.savez(sys.argv[1], **factors)
