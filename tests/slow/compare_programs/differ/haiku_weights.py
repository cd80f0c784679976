"""Train an autoencoder in Haiku, whose initial weights follow the random streams of jax 0.5.0."""

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import optax


def error(batch):
    centred = batch - jnp.mean(batch, axis=0)
    code = hk.Linear(4)(centred)  # cause: encoder
    code = jax.nn.gelu(code)
    restored = hk.Linear(12)(code)  # cause: decoder
    return jnp.mean((restored - centred) ** 2)


data = np.random.RandomState(0).randn(48, 12).astype("float32")
model, optimiser = hk.without_apply_rng(hk.transform(error)), optax.adam(1e-2)
params = model.init(jax.random.PRNGKey(3), data)
state = optimiser.init(params)


@jax.jit
def step(params, state):
    loss, gradients = jax.value_and_grad(model.apply)(params, data)
    updates, state = optimiser.update(gradients, state)
    return optax.apply_updates(params, updates), state, loss


for number in range(5):
    params, state, loss = step(params, state)
    print(f"step {number} loss {float(loss):.6f}")
