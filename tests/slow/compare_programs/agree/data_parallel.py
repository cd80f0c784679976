"""Train on four devices with pmap and psum, across the release that rebuilt pmap on shard_map."""

import functools
import os

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"

import jax
import jax.numpy as jnp
import numpy as np

rng = np.random.RandomState(0)
features = rng.randn(4, 16, 6).astype("float32")
targets = rng.randn(4, 16).astype("float32")
weights = np.tile(rng.randn(6).astype("float32"), (4, 1))


def loss_of(weights, features, targets):
    return jnp.sum((jnp.tanh(features @ weights) - targets) ** 2) / 64


@functools.partial(jax.pmap, axis_name="batch")
def step(weights, features, targets):
    loss, gradient = jax.value_and_grad(loss_of)(weights, features, targets)
    loss, gradient = jax.lax.psum((loss, gradient), "batch")
    return weights - 0.3 * gradient, loss


for _ in range(5):
    weights, loss = step(weights, features, targets)
    print(f"loss {np.asarray(loss)[0]:.6f}")
