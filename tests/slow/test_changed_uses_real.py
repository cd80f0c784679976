"""Programs whose names all stay give on the current line, once rewritten, what they gave before."""

import pytest
from support import examples

from jaxlock._util.cache import scratch_dir
from jaxlock.api.edits import applied
from jaxlock.catalog import Catalog
from jaxlock.measured import changes
from jaxlock.rewrite import line_index
from jaxlock.rewrite.editing import Origin
from jaxlock.rewrite.rewriter import rewrite

CURRENT = Catalog().lines()[0]
HEAD = """import functools, jax, jax.scipy.linalg, optax
import flax.linen as nn
import haiku as hk
import jax.numpy as jnp
import numpy as np
x, key = jnp.array([1.0, -2.0, 3.0]), jax.random.PRNGKey(0)
"""
#: By name, the line that a program was written for and the program.
PROGRAMS = {
    "mask": (
        "0.4.13",
        "q, mask = jnp.sin(jnp.arange(16.0)).reshape(1, 4, 4), jnp.tril(jnp.ones((1, 4, 4)))\n"
        "m = nn.MultiHeadDotProductAttention(2)\n"
        "round(float(m.apply(m.init(key, q, q, mask), q, q, mask).sum()), 3)",
    ),
    "cells": (
        "0.3.17",
        "carry = nn.LSTMCell.initialize_carry(key, (), 2)\n"
        "round(float(nn.LSTMCell().init_with_output(key, carry, x)[0][1].sum()), 3)",
    ),
    "scanned cell": (
        "0.3.17",
        "cell = nn.scan(nn.GRUCell, variable_broadcast='params', split_rngs={'params': False})\n"
        "carry = nn.GRUCell.initialize_carry(key, (), 2)\n"
        "round(float(cell().init_with_output(key, carry, jnp.eye(3))[0][1].sum()), 3)",
    ),
    "layer norm": ("0.2.18", "len(nn.LayerNorm(1e-5, jnp.float32, False).init(key, x)['params'])"),
    "huber": ("0.4.13", "optax.huber_loss(x, -x, 2.0)"),
    "vmap": ("0.2.18", "hk.transform(lambda: hk.vmap(abs)(x)).apply({}, key)"),
    "state": ("0.2.18", "class S(optax.OptState):\n    count: int\ntuple(S(1))"),
    "statics": (
        "0.4.13",
        "@functools.partial(jax.jit, static_argnames=('n', 'gone'), donate_argnums=4)\n"
        "def f(x, n):\n    return x[:n]\nf(x, 2)",
    ),
    "wraps": (
        "0.4.13",
        "@jax.util.wraps(abs, namestr='my_{fun}', docstr='{fun} {n}', n=1)\n"
        "def f(): ...\nf.__name__, f.__doc__",
    ),
    "floor": (
        "0.4.13",
        "types = 'bool', 'int8', 'uint32', 'int32', 'float16', 'float32'\n"
        "[(jnp.floor(y), jax.vmap(jnp.ceil)(y)) for y in map(abs(x).astype, types)], jnp.trunc(3)",
    ),
    "take": (
        "0.2.18",
        "i = jnp.array([-1, 5, -7, -3])\n"
        "jnp.take(x, i), jnp.take(jnp.eye(2), i, axis=-1), jnp.take_along_axis(x, i, 0)",
    ),
    "unique": ("0.4.13", "jnp.unique(jnp.eye(2), return_inverse=True)"),
    "toeplitz": ("0.4.13", "jax.scipy.linalg.toeplitz(x[None])"),
}
UNDONE = [each for each in changes.load().values() if each.undo]


def migrated(line, text):
    old, new = line_index.load(line), line_index.load(CURRENT)
    undone = frozenset(x for x in UNDONE if x.lies_between(old.versions, new.versions))
    result = rewrite(text, new, origin=Origin(old.versions, undone=undone))
    assert result.remaining == []
    return applied(text, result.edits)


def run_all(python_of, folder):
    """Return by line and text the value of each program, as it was and as it is rewritten."""
    texts = [(line, HEAD + text) for line, text in PROGRAMS.values()]
    runs = {*texts, *((CURRENT, y) for x in texts for y in (x[1], migrated(*x)))}
    found = {}
    for line in sorted({line for line, _ in runs}):
        own = sorted(text for each, text in runs if each == line)
        values = examples.values(python_of(line), own, folder, JAX_THREEFRY_PARTITIONABLE="False")
        found |= {(line, text): value for text, value in zip(own, values, strict=True)}
    return found


@pytest.fixture(scope="module")
def results(jaxlock):
    with scratch_dir() as folder:

        def python_of(line):
            jaxlock("install", folder / line, "--line", line, "--target", "cpu")
            return folder / line / "bin" / "python"

        return run_all(python_of, folder)


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_old_value_is_kept(results, name):
    line, text = PROGRAMS[name][0], HEAD + PROGRAMS[name][1]
    assert not isinstance(expected := results[line, text], dict), expected
    assert results[CURRENT, migrated(line, text)] == expected
    assert results[CURRENT, text] != expected, "it needs no rewrite"
