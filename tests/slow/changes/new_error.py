"""From jax 0.4.34, None no longer stands for any subtree. Every name here is in every release."""

import jax

frozen = {"weight": 1.0, "bias": None}
print(jax.tree_util.tree_map(lambda x, step: x + step, frozen, {"weight": 0.1, "bias": 0.1}))
