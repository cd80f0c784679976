"""Train with Flax NNX, whose modules and optimiser change their arrays in place."""

import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx


class Network(nnx.Module):
    def __init__(self, rngs):
        self.hidden = nnx.Linear(6, 24, use_bias=False, rngs=rngs)
        self.norm = nnx.BatchNorm(24, rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)
        self.output = nnx.Linear(24, 1, rngs=rngs)

    def __call__(self, x):
        return self.output(self.dropout(nnx.gelu(self.norm(self.hidden(x)))))


@nnx.jit
def step(model, optimiser, x, y):
    loss, gradients = nnx.value_and_grad(lambda model: jnp.mean((model(x) - y) ** 2))(model)
    optimiser.update(model, gradients)
    return loss


inputs = np.random.RandomState(0).randn(32, 6).astype("float32")
targets = np.cos(inputs[:, :1])
model = Network(nnx.Rngs(0))
optimiser = nnx.Optimizer(model, optax.adamw(1e-2), wrt=nnx.Param)
for _ in range(4):
    print(f"loss {float(step(model, optimiser, inputs, targets)):.6f}")
model.eval()
print(f"prediction {float(model(inputs).mean()):.6f}")
