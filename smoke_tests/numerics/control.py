"""Control flow, collectives, and small models that are composed of several families."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from numerics.operation import REALS, SINGLE, WIDE, Operation, scattered, softmax
from numerics.transformations import AXIS


def euclid(a, b):
    def step(pair):
        a, b = pair
        return jnp.where(b > 0, b, a), jnp.where(b > 0, a % jnp.maximum(b, 1), b)

    return lax.while_loop(lambda pair: jnp.any(pair[1] > 0), step, (abs(a), abs(b)))[0]


def recurrent_states(state, weights, steps):
    """The states of a recurrent layer in NumPy, from the initial one on."""
    states = [state]
    for step in steps:
        states.append(np.tanh(states[-1] @ weights + step))
    return states


def recurrent_pullback(g, state, weights, steps):
    for later in recurrent_states(state, weights, steps)[:0:-1]:
        g = (g * (1 - later**2)) @ weights.T
    return g


CONTROL = [
    Operation(
        "cond",
        lambda d: (d.matrix(), d.mask(1)),
        lambda x, flag: lax.cond(flag[0], lambda x: x * x, lambda x: x[::-1] + x, x),
        lambda x, flag: x * x if flag[0] else x[::-1] + x,
        lambda g, x, flag: 2 * g * x if flag[0] else g[::-1] + g,
        REALS,
    ),
    Operation(
        "switch",
        lambda d: (d.matrix(), d.indices(3)),
        lambda x, i: lax.switch(i, [jnp.negative, jnp.abs, lambda x: jnp.roll(x, 1, 0)], x),
        lambda x, i: [-x, abs(x), np.roll(x, 1, 0)][i],
        lambda g, x, i: [-g, g * np.sign(x), np.roll(g, -1, 0)][i],
        accuracy="exact",
    ),
    Operation("while_gcd", lambda d: (d.matrix(), d.matrix()), euclid, np.gcd, dtypes=("int32",)),
    Operation(
        "fori_polynomial",
        lambda d: (d.matrix(), d.values(4)),
        lambda x, c: lax.fori_loop(0, 4, lambda i, y: y * x + c[i], jnp.zeros_like(x)),
        lambda x, c: np.polyval(c, x),
        dtypes=WIDE,
    ),
    Operation(
        "scan_running_total",
        lambda d: (d.matrix(), d.values(d.columns)),
        lambda x, start: lax.scan(lambda total, row: (total + row, total), start, x)[1],
        lambda x, start: start + x.cumsum(0) - x,
        lambda g, x, start: g[::-1].cumsum(0)[::-1] - g,
        WIDE,
    ),
    Operation(
        "scan_recurrent_layer",
        lambda d: (d.matrix(), d.weights(d.columns, d.columns), d.values(3, d.columns)),
        lambda h, w, steps: lax.scan(lambda h, x: (jnp.tanh(h @ w + x), None), h, steps)[0],
        lambda h, w, steps: recurrent_states(h, w, steps)[-1],
        recurrent_pullback,
        accuracy="transcendental",
    ),
]


def standardised(x):
    """Each row in NumPy with its mean taken off and divided by its spread, and that spread."""
    spread = np.sqrt(x.var(1, keepdims=True) + 0.1)
    return (x - x.mean(1, keepdims=True)) / spread, spread


def layer_norm_pullback(g, x, gain):
    (y, spread), g = standardised(x), g * gain
    return (g - g.mean(1, keepdims=True) - y * (g * y).mean(1, keepdims=True)) / spread


def attention_pullback(g, queries, keys, values):
    p, g = softmax(queries @ keys), g @ values.T
    return (p * (g - (p * g).sum(1, keepdims=True))) @ keys.T


COMPOSED = [
    Operation(
        "perceptron",
        lambda d: (d.weights(d.columns, d.depth), d.matrix(), d.weights(d.depth, 2)),
        lambda w, x, v: jnp.tanh(x @ w) @ v,
        lambda w, x, v: np.tanh(x @ w) @ v,
        lambda g, w, x, v: x.T @ (g @ v.T / np.cosh(x @ w) ** 2),
        accuracy="transcendental",
    ),
    Operation(
        "attention",
        lambda d: (d.matrix(), d.weights(d.columns, d.depth), d.values(d.depth, d.columns)),
        lambda queries, keys, values: jax.nn.softmax(queries @ keys) @ values,
        lambda queries, keys, values: softmax(queries @ keys) @ values,
        attention_pullback,
        accuracy="transcendental",
    ),
    Operation(
        "layer_norm",
        lambda d: (d.matrix(), d.values(d.columns)),
        lambda x, gain: gain * (x - x.mean(1)[:, None]) * lax.rsqrt(x.var(1)[:, None] + 0.1),
        lambda x, gain: gain * standardised(x)[0],
        layer_norm_pullback,
        accuracy="transcendental",
    ),
    Operation(
        "cross_entropy",
        lambda d: (d.matrix(), d.indices(d.columns, d.rows)),
        lambda x, labels: -jax.nn.log_softmax(x)[jnp.arange(len(x)), labels],
        lambda x, labels: -np.log(softmax(x)[np.arange(len(x)), labels]),
        lambda g, x, labels: g[:, None] * (softmax(x) - np.eye(x.shape[1])[labels]),
        accuracy="transcendental",
    ),
    Operation(
        "least_squares",
        lambda d: (d.values(d.columns), d.matrix(), d.values(d.rows)),
        lambda w, x, y: jnp.mean((x @ w - y) ** 2),
        lambda w, x, y: np.mean((x @ w - y) ** 2),
        lambda g, w, x, y: 2 * g * x.T @ (x @ w - y) / len(x),
        SINGLE,
    ),
    Operation(
        "distances",
        lambda d: (d.matrix(), d.values(3, d.columns)),
        lambda x, centres: jnp.sum((x[:, None] - centres) ** 2, -1),
        lambda x, centres: np.stack([((x - centre) ** 2).sum(1) for centre in centres], 1),
        lambda g, x, centres: 2 * (g.sum(1, keepdims=True) * x - g @ centres),
        REALS,
    ),
    Operation(
        "message_passing",
        lambda d: (d.matrix(), d.indices(d.rows, 2, d.rows), d.weights(d.columns, d.depth)),
        lambda x, edges, w: jax.ops.segment_sum(x[edges[0]] @ w, edges[1], len(x)),
        lambda x, edges, w: scattered(x, edges[1], x[edges[0]]) @ w,
        lambda g, x, edges, w: scattered(x, edges[0], g[edges[1]] @ w.T),
    ),
]


def collective(name, compute, reference, pullback=None, **options) -> Operation:
    """`compute` takes one device's block, and the NumPy functions take all the blocks, stacked."""

    def inputs(d):
        return (d.values(jax.local_device_count(), d.rows // 64 + 1, d.columns),)

    return Operation(name, inputs, compute, reference, pullback, REALS, **options)


def pass_on(x):
    count = jax.local_device_count()
    return lax.ppermute(x, AXIS, [(i, (i + 1) % count) for i in range(count)])


COLLECTIVE = [
    collective(
        "psum",
        lambda x: x * lax.psum(x, AXIS),
        lambda x: x * x.sum(0),
        lambda g, x: g * x.sum(0) + (g * x).sum(0),
    ),
    collective("pmax", lambda x: lax.pmax(x, AXIS) - x, lambda x: x.max(0) - x),
    collective(
        "all_gather",
        lambda x: lax.all_gather(x[0], AXIS),
        lambda x: np.stack([x[:, 0]] * len(x)),
        accuracy="exact",
    ),
    collective(
        "ppermute",
        pass_on,
        lambda x: np.roll(x, 1, 0),
        lambda g, x: np.roll(g, -1, 0),
        accuracy="exact",
    ),
    collective(
        "all_to_all",
        lambda x: lax.all_to_all(x, AXIS, 0, 0),
        lambda x: x.swapaxes(0, 1),
        lambda g, x: g.swapaxes(0, 1),
        accuracy="exact",
    ),
]
