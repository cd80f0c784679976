"""Attention in half precision, by cuDNN where the GPU has it, gives the right output."""

import jax
import jax.numpy as jnp
import numpy as np

capability = getattr(jax.devices()[0], "compute_capability", "0.0")
implementation = "cudnn" if int(capability.split(".")[0]) >= 8 else "xla"


@jax.jit
def attend(query, key, value):
    if hasattr(jax.nn, "dot_product_attention"):
        return jax.nn.dot_product_attention(query, key, value, implementation=implementation)
    weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", query, key) / 8)
    return jnp.einsum("bhqk,bkhd->bqhd", weights, value)


query, key, value = np.random.default_rng(0).integers(-4, 5, (3, 2, 128, 2, 64)) / 4
weights = np.exp(np.einsum("bqhd,bkhd->bhqk", query, key) / 8)
expected = np.einsum("bhqk,bkhd->bqhd", weights / weights.sum(-1, keepdims=True), value)
result = attend(*(jnp.asarray(each, jnp.bfloat16) for each in (query, key, value)))
np.testing.assert_allclose(np.asarray(result, np.float64), expected, atol=0.02)
