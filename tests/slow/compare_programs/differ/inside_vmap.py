"""Pool padded sequences under vmap. A masked softmax later gave its masked entries no weight."""

import jax
import jax.numpy as jnp
import numpy as np

rng = np.random.RandomState(0)
tokens = rng.randn(6, 10, 8).astype("float32")
lengths = np.array([10, 10, 10, 7, 10, 4])
query = rng.randn(8).astype("float32")


def pool(sequence, length):
    present = jnp.arange(10) < length
    scores = sequence @ query / jnp.sqrt(8.0)
    weights = jax.nn.softmax(scores, where=present, initial=0.0)  # cause: softmax
    return weights @ sequence


pooled = jax.jit(jax.vmap(pool))(tokens, lengths)
print("norms", *(f"{norm:.5f}" for norm in np.linalg.norm(pooled, axis=1)))
