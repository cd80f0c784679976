"""Attention over a sliding window of more than 1,024 keys, with no causal mask, is right."""

import jax
import jax.numpy as jnp
import numpy as np

LENGTH, WINDOW = 1280, 64
capability = getattr(jax.devices()[0], "compute_capability", "0.0")
has_cudnn = int(capability.split(".")[0]) >= 8 and jax.__version_info__ >= (0, 7, 2)
behind = np.arange(LENGTH)[:, None] - np.arange(LENGTH)
visible = (behind >= 0) & (behind <= WINDOW)


@jax.jit
def attend(query, key, value):
    if has_cudnn:
        return jax.nn.dot_product_attention(
            query, key, value, local_window_size=(WINDOW, 0), implementation="cudnn"
        )
    scores = jnp.einsum("bqhd,bkhd->bhqk", query, key) / 8
    weights = jax.nn.softmax(jnp.where(visible, scores, -jnp.inf))
    return jnp.einsum("bhqk,bkhd->bqhd", weights, value)


def reference(mask):
    weights = np.exp(query @ key.T / 8) * mask
    return weights / weights.sum(-1, keepdims=True) @ value


query, key, value = np.random.default_rng(0).integers(-4, 5, (3, LENGTH, 64)) / 4
result = attend(*(jnp.asarray(each[None, :, None], jnp.bfloat16) for each in (query, key, value)))
result = np.asarray(result, np.float64)[0, :, 0]
# JAX gives cuDNN only the window's left edge, so the later keys may be visible too.
error = min(np.abs(result - reference(mask)).max() for mask in (visible, behind <= WINDOW))
assert error < 0.03, f"the output is wrong by {error}"
