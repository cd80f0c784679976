"""Look up embeddings on four devices. An index beyond the table gives NaN from jax 0.3.8 on."""

import functools
import os

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"

import jax
import jax.numpy as jnp
import numpy as np

rng = np.random.RandomState(0)
table = rng.randn(100, 8).astype("float32")
words = rng.randint(0, 100, (4, 16))
words[2, 5] = 100  # Only the third device sees a word that the table lacks.


@functools.partial(jax.pmap, axis_name="devices", in_axes=(None, 0))
def mean_norm(table, words):
    scaled = table * jnp.sqrt(8.0)
    vectors = jnp.take(scaled, words, axis=0)  # cause: take
    return jax.lax.pmean(jnp.linalg.norm(vectors, axis=-1).mean(), "devices")


print(f"mean norm {float(mean_norm(table, words)[0]):.6f}")
