"""From jax 0.5.0, a key splits into other keys."""

import jax

_, key = jax.random.split(jax.random.PRNGKey(0))
print(f"jax {jax.__version__} draws", jax.random.normal(key, (3,)))
