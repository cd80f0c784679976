"""Fit a logistic regression with AdaBelief, whose second moment Optax later corrected."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

rng = np.random.RandomState(0)
features = rng.randn(200, 8).astype("float32")
signs = np.sign(features @ rng.randn(8)).astype("float32")
params = {"weights": jnp.zeros(8), "bias": jnp.array(0.1)}
optimiser = optax.adabelief(0.05)
state = optimiser.init(params)


def loss_of(params):
    margins = signs * (features @ params["weights"] + params["bias"])
    return jnp.mean(jax.nn.softplus(-margins))


@jax.jit
def step(params, state):
    loss, gradients = jax.value_and_grad(loss_of)(params)
    updates, state = optimiser.update(gradients, state, params)  # cause: update
    return optax.apply_updates(params, updates), state, loss


for number in range(6):
    params, state, loss = step(params, state)
    print(f"step {number} loss {float(loss):.6f}")
