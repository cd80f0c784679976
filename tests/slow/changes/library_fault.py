"""From Flax 0.12.0, an NNX module may not keep its layers in a plain list."""

import jax.numpy as jnp
from flax import nnx


class Stack(nnx.Module):
    def __init__(self, rngs):
        self.layers = [nnx.Linear(2, 2, rngs=rngs) for _ in range(2)]


print(Stack(nnx.Rngs(0)).layers[0](jnp.ones(2)).shape)
