"""Train with AdaBelief through Flax's TrainState, so that the program never calls its update."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.training.train_state import TrainState

rng = np.random.RandomState(0)
inputs = rng.randn(64, 5).astype("float32")
targets = np.sin(inputs.sum(axis=1, keepdims=True))
model = nn.Sequential([nn.Dense(16), nn.tanh, nn.Dense(1)])
params = model.init(jax.random.PRNGKey(0), inputs)["params"]
optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adabelief(1e-2))
state = TrainState.create(apply_fn=model.apply, params=params, tx=optimiser)


@jax.jit
def step(state):
    def loss_of(params):
        return jnp.mean((state.apply_fn({"params": params}, inputs) - targets) ** 2)

    loss, gradients = jax.value_and_grad(loss_of)(state.params)
    state = state.apply_gradients(grads=gradients)  # cause: update
    return state, loss


for number in range(5):
    state, loss = step(state)
    print(f"step {number} loss {float(loss):.6f}")
