"""Estimate a trained model's uncertainty by dropout. Its weights do not come from JAX's keys."""

import flax.linen as nn
import jax
import numpy as np


class Regressor(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.Dense(16, name="hidden")(x)
        x = nn.relu(x)
        x = nn.Dropout(0.3, deterministic=False)(x)  # cause: mask
        return nn.Dense(1, name="output")(x)


rng = np.random.RandomState(1)


def trained(inputs, outputs):
    kernel = rng.randn(inputs, outputs).astype("float32")
    return {"kernel": kernel, "bias": np.zeros(outputs, "float32")}


variables = {"params": {"hidden": trained(6, 16), "output": trained(16, 1)}}
batch = rng.randn(20, 6).astype("float32")
predict = jax.jit(lambda key: Regressor().apply(variables, batch, rngs={"dropout": key}))
samples = np.stack([predict(key) for key in jax.random.split(jax.random.PRNGKey(7), 8)])
print(f"mean {samples.mean():.6f} spread {samples.std(axis=0).mean():.6f}")
