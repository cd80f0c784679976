"""Normalised rows keep their masks when a joined mask is followed by a second concatenation."""

import jax
import jax.numpy as jnp
import numpy as np


def normalise_and_append(xp, tokens, head_mask, tail_mask, extra):
    mask = xp.concatenate([head_mask, tail_mask], axis=1)[..., None]
    kept = xp.where(mask, tokens, 0)
    normalised = kept / xp.sqrt(xp.mean(kept * kept, axis=-1, keepdims=True) + 1e-6)
    return xp.concatenate([xp.where(mask, normalised, 0), extra], axis=1)


rng = np.random.default_rng(0)
tokens, extra = rng.normal(size=(48, 60, 256)), rng.normal(size=(48, 4, 256))
head_mask, tail_mask = rng.random((48, 12)) < 0.5, rng.random((48, 48)) < 0.5
result = jax.jit(normalise_and_append, static_argnums=0)(jnp, tokens, head_mask, tail_mask, extra)
expected = normalise_and_append(np, tokens, head_mask, tail_mask, extra)
np.testing.assert_allclose(result, expected, atol=1e-3)
