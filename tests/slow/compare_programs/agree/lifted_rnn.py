"""Train a recurrent network through Flax's lifted scan and remat."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax


class Block(nn.Module):
    @nn.compact
    def __call__(self, x, _):
        return x + nn.tanh(nn.Dense(16)(x)), None


class Forecaster(nn.Module):
    @nn.compact
    def __call__(self, series):
        x = nn.RNN(nn.GRUCell(16))(series)[:, -1]
        stack = nn.scan(
            nn.remat(Block), variable_axes={"params": 0}, split_rngs={"params": True}, length=3
        )
        x, _ = stack()(x, None)
        return nn.Dense(1)(x)


waves = np.sin(np.random.RandomState(0).rand(8, 1, 1) * np.arange(13)[:, None]).astype("float32")
model, optimiser = Forecaster(), optax.sgd(0.02, momentum=0.9)
params = jax.jit(model.init)(jax.random.PRNGKey(0), waves[:, :-1])
state = optimiser.init(params)


def loss_of(params):
    return jnp.mean((model.apply(params, waves[:, :-1]) - waves[:, -1]) ** 2)


@jax.jit
def step(params, state):
    loss, gradients = jax.value_and_grad(loss_of)(params)
    updates, state = optimiser.update(gradients, state)
    return optax.apply_updates(params, updates), state, loss


for _ in range(3):
    params, state, loss = step(params, state)
    print(f"loss {float(loss):.6f}")
