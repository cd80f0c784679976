"""Train a small classifier. Flax 0.4 derives the key of each layer in another way."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax


class Classifier(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.LayerNorm()(x)
        x = nn.Dense(32)(x)  # cause: hidden layer
        x = jnp.tanh(x)
        return nn.Dense(3)(x)  # cause: last layer


rng = np.random.RandomState(0)
inputs = rng.randn(64, 10).astype("float32")
labels = jax.nn.one_hot(rng.randint(0, 3, 64), 3)
model, optimiser = Classifier(), optax.sgd(0.1, momentum=0.9)
params = model.init(jax.random.PRNGKey(0), inputs)
state = optimiser.init(params)


def loss_of(params):
    return optax.softmax_cross_entropy(model.apply(params, inputs), labels).mean()


@jax.jit
def step(params, state):
    loss, gradients = jax.value_and_grad(loss_of)(params)
    updates, state = optimiser.update(gradients, state)
    return optax.apply_updates(params, updates), state, loss


for number in range(5):
    params, state, loss = step(params, state)
    print(f"step {number} loss {float(loss):.6f}")
