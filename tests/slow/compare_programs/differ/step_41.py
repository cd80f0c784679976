"""Train for longer than the table of learning rates, whose last entry jnp.take used to repeat."""

import jax
import jax.numpy as jnp
import numpy as np

rng = np.random.RandomState(0)
features = rng.randn(100, 5).astype("float32")
targets = features @ rng.randn(5).astype("float32") + rng.randn(100).astype("float32")
rates = jnp.linspace(0.02, 0.002, 40)


@jax.jit
def step(weights, number):
    loss, gradient = jax.value_and_grad(lambda w: jnp.mean((features @ w - targets) ** 2))(weights)
    rate = jnp.take(rates, number)  # cause: take
    return weights - rate * gradient, loss


weights = jnp.zeros(5)
for number in range(50):
    weights, loss = step(weights, number)
    print(f"step {number + 1} loss {float(loss):.6f} weights {float(weights.sum()):.6f}")
