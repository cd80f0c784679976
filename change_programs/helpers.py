"""What a program may call besides the function that it measures.

The runner adds `flax`, `haiku` or `optax` to this module when a program needs it.
"""

# ruff: noqa: F821

import inspect
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np


def fixed(shape, seed, is_positive=False):
    """Return arbitrary numbers that depend on no generator."""
    values = 0.6 * np.sin(seed + 1.7 * np.arange(int(np.prod(shape)))).reshape(shape)
    return (values + is_positive).astype("float32")


def fixed_weights(tree, sizes=None, path=""):
    """Replace the weights by numbers that depend only on their size and their order."""
    sizes = [] if sizes is None else sizes
    if isinstance(tree, Mapping):
        return {x: fixed_weights(tree[x], sizes, f"{path}/{x}") for x in sorted(tree, key=str)}
    if not jnp.issubdtype(tree.dtype, jnp.floating):
        return tree
    sizes.append(tree.size)
    return jnp.asarray(fixed(tree.shape, sizes.count(tree.size), "var" in path), tree.dtype)


def unsigned(result):
    """Drop the signs and phases, which a factorisation is free to choose."""
    return jax.tree_util.tree_map(lambda each: abs(np.asarray(each)), tuple(result))


def key_bits(key):
    return jax.random.key_data(key) if hasattr(jax.random, "key_data") else key


# Flax's linen


def linen_weights(layer, *inputs, **keywords):
    return layer.init(jax.random.PRNGKey(0), *inputs, **keywords)


def linen_output(layer, *inputs, **keywords):
    """Return a layer's output with fixed weights, and the state that it updates."""
    variables = fixed_weights(linen_weights(layer, *inputs, **keywords))
    return layer.apply(variables, *inputs, mutable=["batch_stats"], **keywords)


def linen_keys(depth):
    """Return the keys that a parameter and `make_rng` get, at this depth of modules."""

    class Nested(flax.linen.Module):
        depth: int

        @flax.linen.compact
        def __call__(self):
            if self.depth:
                return Nested(self.depth - 1)()
            return self.param("w", key_bits), key_bits(self.make_rng("dropout"))

    keys = {"params": jax.random.PRNGKey(0), "dropout": jax.random.PRNGKey(1)}
    return Nested(depth).init_with_output(keys)[0]


def linen_cell(kind):
    """Return a recurrent cell with four features, which older releases take from the carry."""
    return kind(4) if "features" in inspect.signature(kind.__init__).parameters else kind()


# Flax's NNX


def _nnx_parameters(layer):
    nodes = sorted(flax.nnx.iter_graph(layer), key=lambda pair: str(pair[0]))
    found = {"/".join(map(str, path)): x for path, x in nodes if isinstance(x, flax.nnx.Param)}
    return {path: each for path, each in found.items() if each.value is not None}


def nnx_weights(layer, *inputs, **keywords):
    return {path: each.value for path, each in _nnx_parameters(layer).items()}


def nnx_output(layer, *inputs, **keywords):
    for path, value in fixed_weights(nnx_weights(layer)).items():
        _nnx_parameters(layer)[path].value = value
    return layer(*inputs, **keywords)


def rngs():
    return flax.nnx.Rngs(0)


# Haiku, whose layers can be made only inside a transformed function


def _transformed(make, keywords):
    def forward(*inputs):
        layer = make()
        is_recurrent = isinstance(layer, haiku.RNNCore)
        state = [layer.initial_state(len(inputs[0]))] if is_recurrent else []
        state = jax.tree_util.tree_map(lambda each: each + fixed(each.shape, 3), state)
        return layer(*inputs, *state, **keywords)

    return haiku.transform_with_state(forward)


def haiku_weights(make, *inputs, **keywords):
    return _transformed(make, keywords).init(jax.random.PRNGKey(0), *inputs)


def haiku_output(make, *inputs, **keywords):
    weights, state = map(fixed_weights, haiku_weights(make, *inputs, **keywords))
    return _transformed(make, keywords).apply(weights, state, None, *inputs)


def haiku_call(function):
    return haiku.transform(function).apply({}, jax.random.PRNGKey(0))


# Optax


def updates(optimiser, x, y, count=4):
    """Return an optimiser's first updates to the weights y, for gradients that vary around x."""
    weights, found = {"w": y}, []
    state = optimiser.init(weights)
    for step in range(count):
        gradients = {"w": x * (fixed(x.shape, step) + 0.3).astype(x.dtype)}
        update, state = optimiser.update(gradients, state, weights)
        weights = optax.apply_updates(weights, update)
        found.append(update["w"])
    return found


def rates(schedule):
    """Return a schedule's values before, at and after each boundary that the patterns give."""
    return np.array([schedule(jnp.asarray(np.int32(x))) for x in (0, 1, 3, 4, 5, 9, 10, 11, 30)])
