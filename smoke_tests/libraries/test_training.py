"""Flax Linen, NNX and Haiku each train with Optax, on one device and on all of them."""

import compat
import jax
import numpy as np
import pytest
from checks import assert_close

STEPS = 300
#: Mean squared error. No linear model gets below 0.2 on this data.
TARGET_LOSS = 0.01


def data(devices):
    x = np.random.default_rng(0).uniform(-1, 1, (len(devices) * -(-64 // len(devices)), 2))
    return x.astype(np.float32), (np.sin(2 * x[:, :1]) + 2 * x[:, 1:] ** 2).astype(np.float32)


def linen(x):
    import flax.linen as nn

    class MLP(nn.Module):
        @nn.compact
        def __call__(self, x):
            return nn.Dense(1)(nn.tanh(nn.Dense(16)(x)))

    return MLP().init(jax.random.PRNGKey(0), x), MLP().apply


def haiku(x):
    import haiku as hk

    model = hk.without_apply_rng(
        hk.transform(lambda x: hk.nets.MLP([16, 1], activation=jax.numpy.tanh)(x))
    )
    return model.init(jax.random.PRNGKey(0), x), model.apply


def nnx(x):
    nnx = compat.nnx()

    class MLP(nnx.Module):
        def __init__(self, rngs):
            self.hidden = nnx.Linear(2, 16, rngs=rngs)
            self.output = nnx.Linear(16, 1, rngs=rngs)

        def __call__(self, x):
            return self.output(jax.numpy.tanh(self.hidden(x)))

    state, merge = compat.nnx_split(MLP(nnx.Rngs(0)))
    return state, lambda state, x: merge(state)(x)


def loss_in_numpy(params, x, y):
    """The three libraries name their parameters differently, but the shapes tell them apart."""
    p = {leaf.shape: np.asarray(leaf) for leaf in jax.tree_util.tree_leaves(params)}
    return np.mean((np.tanh(x @ p[2, 16] + p[16,]) @ p[16, 1] + p[1,] - y) ** 2)


def train(apply, params, x, y, average=lambda gradients: gradients):
    import optax

    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(0.03))

    def step(carry, _):
        params, state = carry
        loss, gradients = jax.value_and_grad(lambda p: ((apply(p, x) - y) ** 2).mean())(params)
        updates, state = optimizer.update(average(gradients), state, params)
        return (optax.apply_updates(params, updates), state), loss

    (params, _), losses = jax.lax.scan(step, (params, optimizer.init(params)), None, STEPS)
    return params, losses


@pytest.mark.parametrize("library", [linen, nnx, haiku])
def test_trains_with_optax(library, devices):
    x, y = data(devices)
    initial, apply = library(x)
    trained, losses = jax.jit(lambda params: train(apply, params, x, y))(initial)
    assert_close(losses[0], loss_in_numpy(initial, x, y))
    assert loss_in_numpy(trained, x, y) < TARGET_LOSS


@pytest.mark.parametrize("library", [linen, nnx, haiku])
def test_trains_data_parallel(library, devices):
    x, y = data(devices)
    initial, apply = library(x)

    def on_each_device(params, x, y):
        return train(apply, params, x, y, lambda gradients: jax.lax.pmean(gradients, "batch"))

    copies, losses = jax.pmap(on_each_device, axis_name="batch")(
        compat.put_replicated(initial, devices),
        x.reshape(len(devices), -1, 2),
        y.reshape(len(devices), -1, 1),
    )
    copies = jax.device_get(copies)
    for leaf in jax.tree_util.tree_leaves(copies):
        assert_close(leaf, [leaf[0]] * len(devices))
    assert_close(np.asarray(losses)[:, 0].mean(), loss_in_numpy(initial, x, y))
    assert loss_in_numpy(jax.tree_util.tree_map(lambda leaf: leaf[0], copies), x, y) < TARGET_LOSS
