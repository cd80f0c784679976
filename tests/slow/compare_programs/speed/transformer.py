"""Train a language model of 11 million parameters for as many steps as the argument says."""

import sys

import flax.linen as nn
import jax
import numpy as np
import optax
from flax.training.train_state import TrainState

VOCABULARY, WIDTH, LAYERS, HEADS = 5000, 384, 4, 6
SEQUENCES, LENGTH = 8, 128


class Block(nn.Module):
    @nn.compact
    def __call__(self, x, mask):
        x = x + nn.MultiHeadDotProductAttention(HEADS)(nn.LayerNorm()(x), mask=mask)
        hidden = nn.gelu(nn.Dense(4 * WIDTH)(nn.LayerNorm()(x)))
        return x + nn.Dense(WIDTH)(hidden)


class Transformer(nn.Module):
    @nn.compact
    def __call__(self, tokens):
        positions = self.param("positions", nn.initializers.normal(0.02), (LENGTH, WIDTH))
        x = nn.Embed(VOCABULARY, WIDTH)(tokens) + positions
        mask = nn.make_causal_mask(tokens)
        for _ in range(LAYERS):
            x = Block()(x, mask)
        return nn.Dense(VOCABULARY)(nn.LayerNorm()(x))


@jax.jit
def step(state, batch):
    def loss_of(params):
        logits = state.apply_fn(params, batch[:, :-1])
        return optax.softmax_cross_entropy_with_integer_labels(logits, batch[:, 1:]).mean()

    loss, gradients = jax.value_and_grad(loss_of)(state.params)
    return state.apply_gradients(grads=gradients), loss


rng, model = np.random.RandomState(0), Transformer()
params = jax.jit(model.init)(jax.random.PRNGKey(0), np.zeros((SEQUENCES, LENGTH), "int32"))
print("parameters", sum(leaf.size for leaf in jax.tree_util.tree_leaves(params)))
optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(3e-4))
state = TrainState.create(apply_fn=model.apply, params=params, tx=optimiser)
del params
for number in range(int(sys.argv[1])):
    state, loss = step(state, rng.randint(0, VOCABULARY, (SEQUENCES, LENGTH + 1)))
    print(f"step {number} loss {float(loss):.5f}")
