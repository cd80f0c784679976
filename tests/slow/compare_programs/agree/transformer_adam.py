"""Train a transformer with Adam. The keys' bias has a gradient of pure rounding noise."""

import flax.linen as nn
import jax
import numpy as np
import optax
from flax.training.train_state import TrainState


class Transformer(nn.Module):
    @nn.compact
    def __call__(self, tokens):
        x = nn.Embed(50, 32)(tokens)
        x += self.param("positions", nn.initializers.normal(0.02), x.shape[1:])
        mask = nn.make_causal_mask(tokens)
        for _ in range(2):
            x += nn.MultiHeadDotProductAttention(4, use_bias=True)(nn.LayerNorm()(x), mask=mask)
            x += nn.Dense(32)(nn.gelu(nn.Dense(64)(nn.LayerNorm()(x))))
        return nn.Dense(50)(nn.LayerNorm()(x))


text = np.random.RandomState(0).randint(0, 50, (5, 4, 17))
model = Transformer()
params = jax.jit(model.init)(jax.random.PRNGKey(0), text[0, :, :-1])
state = TrainState.create(apply_fn=model.apply, params=params, tx=optax.adam(1e-3))


@jax.jit
def step(state, batch):
    def loss_of(params):
        logits = state.apply_fn(params, batch[:, :-1])
        return optax.softmax_cross_entropy_with_integer_labels(logits, batch[:, 1:]).mean()

    loss, gradients = jax.value_and_grad(loss_of)(state.params)
    return state.apply_gradients(grads=gradients), loss


for batch in text:
    state, loss = step(state, batch)
    print(f"loss {float(loss):.6f}")
