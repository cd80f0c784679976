"""Train on sampled mixtures. Both the Dirichlet draws and AdaBelief's steps change."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

rng = np.random.RandomState(0)
spectra = rng.rand(4, 12).astype("float32")
weights = jnp.asarray(0.1 * rng.randn(12, 4), "float32")
optimiser = optax.adabelief(0.02)
state = optimiser.init(weights)


def loss_of(weights, shares):
    return optax.softmax_cross_entropy(shares @ spectra @ weights, shares).mean()


@jax.jit
def step(weights, state, key):
    shares = jax.random.dirichlet(key, jnp.full(4, 0.5), (32,))  # cause: mixtures
    loss, gradient = jax.value_and_grad(loss_of)(weights, shares)
    updates, state = optimiser.update(gradient, state)  # cause: update
    return optax.apply_updates(weights, updates), state, loss


for key in jax.random.split(jax.random.PRNGKey(0), 4):
    weights, state, loss = step(weights, state, key)
    print(f"loss {float(loss):.6f}")
