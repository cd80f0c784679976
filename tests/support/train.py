"""A user's own script: it trains a Flax model and a Haiku model."""

import flax.linen as nn
import haiku as hk
import jax
import optax

x = jax.numpy.linspace(-1, 1, 32)[:, None]


def final_loss(model):
    params, adam = model.init(jax.random.PRNGKey(0), x), optax.adam(0.1)
    state = adam.init(params)
    loss = jax.jit(jax.value_and_grad(lambda p: ((model.apply(p, x) - 3 * x - 1) ** 2).mean()))
    for _ in range(200):
        updates, state = adam.update(loss(params)[1], state)
        params = optax.apply_updates(params, updates)
    return loss(params)[0]


assert final_loss(nn.Dense(1)) < 1e-4
assert final_loss(hk.without_apply_rng(hk.transform(lambda x: hk.Linear(1)(x)))) < 1e-4
print("both trained")
