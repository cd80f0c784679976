"""The arrays that a program may name, for each kind of input.

Nearly all are 4 by 4, so that the programs share what XLA has compiled.

    x, y, z   any numbers            v, w   x and y as vectors       r, s   their first rows
    p, q      positive numbers       u      between 0 and 1          n      counts
    spd       positive definite      prob   rows that sum to one
    sequence  x as 2 by 2 by 4       image  x as 1 by 4 by 4 by 1
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np

#: With these kinds, the result is the gradient with respect to the arrays that the program names.
DIFFERENTIATED = ("gradient", "kink")

nan, inf = np.nan, np.inf
ORDINARY = {
    "x": [0.3, -1.7, 2.5, 0.9, 3.2, -0.6, 1.4, -2.8, -0.2, 4.1, 0.7, 1.9, -3.5, 2.2, -1.1, 5.3],
    "y": [1.2, 2.6, -1.3, 3.4, -2.1, 1.6, 0.4, 1.1, 2.9, -1.5, 3.8, -0.8, 1.8, 0.6, -2.4, 2.3],
    "p": [0.4, 1.3, 2.7, 5.5, 1.8, 0.7, 3.1, 12.5, 2.2, 4.6, 1.1, 0.9, 7.3, 1.6, 3.9, 2.4],
    "u": [0.1, 0.8, 0.35, 0.6, 0.95, 0.2, 0.55, 0.4, 0.7, 0.03, 0.45, 0.9, 0.25, 0.65, 0.85, 0.15],
    "n": [0, 1, 2, 3, 4, 1, 0, 2, 5, 3, 1, 2, 0, 6, 2, 1],
}
SPECIAL = {
    "x": [nan, inf, -inf, 0, -0.0, 1, -1, -2, inf, inf, 0, 0, -inf, -inf, -inf, -inf],
    "y": [1, inf, inf, 0, -1, 0, nan, 0.5, nan, 0, -inf, inf, 2, -3, 0, -inf],
    "p": [0, 1, inf, nan, -1, 0, 2, 1, -0.5, 1, 0, 3, 1, 2, -2, 0],
    "u": [0, 1, 0, 1, -0.5, 1.5, nan, 0.5, 1, 0, 0.5, 0, 1, 0.5, 0, 1],
    "n": [0, 0, 1, 1, -1, 0.5, 2, 3, 0, 1, 2.5, 0, 4, -2, 1, 0],
}
#: Zeros, ties within a row and between x and y, and the bounds of the clipping functions.
KINKS = {
    **ORDINARY,
    "x": [0, 0, 1, -1, 6, 3, -3, 0.5, 2, 2, 2, 2, 0, 0, 0, 0],
    "y": [0, 1, 1, -1, 0, 3, 2, 2, 2, 1, 0, 3, 0, 0, 0, 0],
    "p": [0, 1, 2, 1, 0, 1, 3, 2, 1, 1, 1, 1, 2, 0, 1, 3],
    "u": [0, 1, 0, 1, 0.5, 0.5, 0, 1, 1, 0, 0.5, 0, 1, 0.5, 0, 1],
}


def _converted(array, kind):
    if kind == "bool":
        return array > np.median(array)
    if kind == "complex64":
        return (array + 0.5j * array[::-1]).astype(kind)
    if kind == "int32":
        return np.ceil(array).astype(kind)
    if kind in ("float16", "bfloat16"):
        return array.astype(getattr(jnp, kind))
    return (array * (1e-4 if kind == "small" else 1)).astype("float32")


@functools.cache
def arrays(kind):
    given = {"special": SPECIAL, "kink": KINKS}.get(kind, ORDINARY)
    made = {name: np.array(values, float).reshape(4, 4) for name, values in given.items()}
    x, y, u = made["x"], made["y"], made["u"]
    made.update(z=y.T[::-1], q=made["p"].T[::-1], v=x.ravel(), w=y.ravel(), r=x[0], s=y[0])
    made.update(prob=u / u.sum(1, keepdims=True), sequence=x.reshape(2, 2, 4))
    made.update(image=x.reshape(1, 4, 4, 1), spd=u @ u.T + np.diag([2, 4, 7, 11]))
    converted = {name: _converted(array, kind) for name, array in made.items()}
    converted["spd"] = converted["spd"].real.astype(converted["spd"].dtype)
    return {name: jnp.asarray(array) for name, array in converted.items()}


@functools.cache
def constants():
    """Return the arrays that are the same for every kind."""
    return {
        "key": jax.random.PRNGKey(0),
        "i": jnp.asarray(np.array([2, 0, 3, 1], "int32")),
        "mask": jnp.asarray(np.tril(np.ones((4, 4), bool))),
    }
