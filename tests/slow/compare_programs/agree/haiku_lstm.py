"""Train an LSTM with dropout in Haiku, on two lines that draw the same numbers."""

import haiku as hk
import jax
import numpy as np
import optax


@hk.transform
def loss_of(tokens):
    core = hk.LSTM(16)
    x = hk.Embed(20, 8)(tokens[:-1])
    x, _ = hk.dynamic_unroll(core, x, core.initial_state(tokens.shape[1]))
    x = hk.dropout(hk.next_rng_key(), 0.1, x)
    logits = hk.BatchApply(hk.Linear(20))(x)
    return optax.softmax_cross_entropy(logits, jax.nn.one_hot(tokens[1:], 20)).mean()


text = np.random.RandomState(0).randint(0, 20, (9, 4))
keys, optimiser = hk.PRNGSequence(0), optax.adam(1e-2)
params = loss_of.init(next(keys), text)
state = optimiser.init(params)


@jax.jit
def step(params, state, key):
    loss, gradients = jax.value_and_grad(loss_of.apply)(params, key, text)
    updates, state = optimiser.update(gradients, state)
    return optax.apply_updates(params, updates), state, loss


for _ in range(3):
    params, state, loss = step(params, state, next(keys))
    print(f"loss {float(loss):.6f}")
