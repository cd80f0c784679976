"""Time ordinary programs, and print each one's CPU seconds to compile and to run, as JSON.

It runs in a release's own Python.
"""

from __future__ import annotations

import functools
import importlib
import json
import time
from collections.abc import Callable
from typing import Any

jax: Any = importlib.import_module("jax")
jnp: Any = importlib.import_module("jax.numpy")
np: Any = importlib.import_module("numpy")


def normal(*shape: int) -> Any:
    return jnp.asarray(np.random.RandomState(0).randn(*shape).astype("float32") / 8)


def mlp(weights: Any, x: Any) -> Any:
    for layer in weights:
        x = jnp.tanh(x @ layer)
    return jnp.mean(x**2)


def attention(weights: Any, x: Any) -> Any:
    x = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
    q, k, v = ((x @ each).reshape(8, 128, 4, 32) for each in weights)
    scores = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k))
    return jnp.mean(jnp.einsum("bhqk,bkhd->bqhd", scores, v) ** 2)


def convolution(kernels: Any, x: Any) -> Any:
    for kernel in kernels:
        x = jax.nn.relu(jax.lax.conv(x, kernel, (1, 1), "SAME"))
    return jnp.mean(x**2)


def recurrence(weights: Any, xs: Any) -> Any:
    return jnp.mean(jax.lax.scan(lambda h, x: (jnp.tanh(h @ weights + x),) * 2, xs[0], xs)[1])


def embedding(table: Any, x: Any) -> Any:
    return jnp.sum(table[(jnp.arange(len(x)) * 7919) % len(table)] * x)


def distances(points: Any, others: Any) -> Any:
    return jnp.sum(jnp.exp(-jnp.sum((points[:, None] - others) ** 2, axis=-1)))


def seconds(call: Callable[[], Any], at_least: float = 0) -> float:
    """Return the mean CPU time of a call. Other threads' time is counted late, so it takes many."""
    start, calls = time.process_time(), 0
    while not calls or time.process_time() - start < at_least:
        jax.tree_util.tree_map(lambda leaf: leaf.block_until_ready(), call())
        calls += 1
    return (time.process_time() - start) / calls


def timed(function: Callable[..., Any], *arguments: Any) -> dict[str, float]:
    compiled = functools.partial(jax.jit(function), *arguments)
    first, run = seconds(compiled), seconds(compiled, at_least=0.5)
    return {"compile": first - run, "run": run}


if __name__ == "__main__":
    results = {
        "MLP": timed(jax.grad(mlp), [normal(256, 256)] * 3, normal(256, 256)),
        "Attention": timed(jax.grad(attention), [normal(128, 128)] * 3, normal(8, 128, 128)),
        "Convolution": timed(
            jax.grad(convolution), [normal(16, 16, 3, 3)] * 2, normal(8, 16, 32, 32)
        ),
        "RNN": timed(jax.grad(recurrence), normal(64, 64), normal(200, 16, 64)),
        "Embedding": timed(jax.grad(embedding), normal(5000, 64), normal(20_000, 64)),
        "Distances": timed(jax.grad(distances), normal(600, 3), normal(600, 3)),
        "Row sums": timed(lambda x: x.sum(axis=1), normal(2000, 2000)),
    }
    print(json.dumps(results))
