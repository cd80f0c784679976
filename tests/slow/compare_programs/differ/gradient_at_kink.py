"""Train biases that start on relu6's kink. Its gradient there was 0.5, and later became 0."""

import jax
import jax.numpy as jnp
import numpy as np

rng = np.random.RandomState(0)
inputs = rng.randn(32, 6).astype("float32")
inputs[24:] = 0  # Padding meets a bias of zero exactly at the kink.
targets = rng.randn(32).astype("float32")
params = {
    "kernel": rng.randn(6, 8).astype("float32"),
    "bias": np.zeros(8, "float32"),
    "readout": rng.randn(8).astype("float32"),
}


def loss_of(params):
    hidden = inputs @ params["kernel"] + params["bias"]
    hidden = jax.nn.relu6(hidden)  # cause: kink
    return jnp.mean((hidden @ params["readout"] - targets) ** 2)


@jax.jit
def step(params):
    loss, gradients = jax.value_and_grad(loss_of)(params)
    return jax.tree_util.tree_map(lambda p, g: p - 0.02 * g, params, gradients), loss


for number in range(4):
    params, loss = step(params)
    print(f"step {number} loss {float(loss):.6f} bias {float(params['bias'].sum()):.6f}")
