"""Train in mixed precision, where one last bit is far more than the tolerance for float32."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax


class Network(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.Dense(128, dtype=jnp.bfloat16)(x)
        x = nn.silu(nn.LayerNorm(dtype=jnp.bfloat16)(x))
        return nn.Dense(4, dtype=jnp.bfloat16)(x).astype(jnp.float32)


rng = np.random.RandomState(0)
inputs = jnp.asarray(rng.randn(64, 96), jnp.bfloat16)
targets = rng.randn(64, 4).astype("float32")
model, optimiser = Network(), optax.sgd(0.02)
params = model.init(jax.random.PRNGKey(0), inputs)
state = optimiser.init(params)


@jax.jit
def step(params, state):
    loss_of = jax.value_and_grad(lambda p: jnp.mean((model.apply(p, inputs) - targets) ** 2))
    loss, gradients = loss_of(params)
    updates, state = optimiser.update(gradients, state)
    return optax.apply_updates(params, updates), state, loss


for _ in range(4):
    params, state, loss = step(params, state)
    print(f"loss {float(loss):.2f}")
