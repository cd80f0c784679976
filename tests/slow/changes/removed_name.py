"""jax.tree_map went in 0.6.0."""

import jax

print(jax.tree_map(abs, [-1, 2]))
