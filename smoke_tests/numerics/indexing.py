"""Operations that read from arrays and write into them."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from numerics.operation import ANY, REALS, WIDE, Operation, scattered, updated


def selection(name, draw_indices, index, compute=None) -> Operation:
    """The operation `x[index(x, *indices)]`, or another way to compute it in JAX."""
    return Operation(
        name,
        lambda d: (d.matrix(), *draw_indices(d)),
        compute or (lambda x, *i: x[index(x, *i)]),
        lambda x, *i: x[index(x, *i)],
        lambda g, x, *i: scattered(x, index(x, *i), g),
        ANY,
        "exact",
    )


INDEXING = [
    selection("rows", lambda d: [d.indices(d.rows, d.rows + 1)], lambda x, i: i),
    selection("columns", lambda d: [d.indices(d.columns, d.depth)], lambda x, j: np.s_[:, j]),
    selection(
        "elements",
        lambda d: [d.indices(d.rows, d.rows), d.indices(d.columns, d.rows) - d.columns],
        lambda x, i, j: (i, j),
    ),
    selection("strided", lambda d: [], lambda x: np.s_[::-2, 1:]),
    selection(
        "along_axis",
        lambda d: [d.indices(d.columns, d.rows, 2)],
        lambda x, j: (np.arange(len(x))[:, None], j),
        lambda x, j: jnp.take_along_axis(x, j, 1),
    ),
    selection(
        "dynamic_slice",
        lambda d: [d.indices(d.rows // 2 + 1)],
        lambda x, start: np.s_[start : start + len(x) // 2],
        lambda x, start: lax.dynamic_slice_in_dim(x, start, len(x) // 2),
    ),
    Operation(
        "transpose_and_join",
        lambda d: (d.matrix(), d.values(d.depth)),
        lambda x, y: jnp.concatenate([y, x.T.reshape(-1)]),
        lambda x, y: np.concatenate([y, x.T.reshape(-1)]),
        lambda g, x, y: g[len(y) :].reshape(x.T.shape).T,
        ANY,
        "exact",
    ),
    Operation(
        "pad_and_mask",
        lambda d: (d.matrix(), d.mask(d.rows + 3, 1)),
        lambda x, keep: jnp.where(keep, jnp.pad(x, ((1, 2), (0, 1))), jnp.ones((), x.dtype)),
        lambda x, keep: np.where(keep, np.pad(x, ((1, 2), (0, 1))), 1),
        lambda g, x, keep: (g * keep)[1:-2, :-1],
        ANY,
        "exact",
    ),
]

SCATTER = [
    Operation(
        "add_rows",
        lambda d: (d.matrix(), d.indices(d.rows, d.rows), d.matrix()),
        lambda new, i, x: x.at[i].add(new),
        lambda new, i, x: updated(x, i, new, np.add),
        lambda g, new, i, x: g[i],
        REALS,
    ),
    Operation(
        "set_rows",
        lambda d: (
            d.matrix(),
            d.unique_indices(d.rows, d.rows // 2),
            d.values(d.rows // 2, d.columns),
        ),
        lambda x, i, new: x.at[i].set(new),
        updated,
        lambda g, x, i, new: updated(g, i, 0),
        ANY,
        "exact",
    ),
    Operation(
        "max_elements",
        lambda d: (d.matrix(), d.indices(d.rows, d.rows), d.indices(2, d.rows), d.values(d.rows)),
        lambda x, i, j, new: x.at[i, j].max(new),
        lambda x, i, j, new: updated(x, (i, j), new, np.maximum),
        dtypes=REALS,
        accuracy="exact",
    ),
    Operation(
        "set_strided",
        lambda d: (d.matrix(), d.values(d.columns - 1)),
        lambda x, new: x.at[::2, 1:].set(new),
        lambda x, new: updated(x, np.s_[::2, 1:], new),
        lambda g, x, new: updated(g, np.s_[::2, 1:], 0),
        ANY,
        "exact",
    ),
    Operation(
        "dynamic_update",
        lambda d: (d.matrix(), d.indices(d.rows // 2 + 1), d.values(d.rows // 2, d.columns)),
        lambda x, start, new: lax.dynamic_update_slice_in_dim(x, new, start, 0),
        lambda x, start, new: updated(x, np.s_[start : start + len(new)], new),
        lambda g, x, start, new: updated(g, np.s_[start : start + len(new)], 0),
        ANY,
        "exact",
    ),
    Operation(
        "segment_sum",
        lambda d: (d.matrix(), d.indices(7, d.rows)),
        lambda x, ids: jax.ops.segment_sum(x, ids, 7),
        lambda x, ids: np.stack([x[ids == segment].sum(0) for segment in range(7)]),
        lambda g, x, ids: g[ids],
        WIDE,
    ),
    Operation(
        "histogram",
        lambda d: (d.matrix(),),
        lambda x: jnp.bincount(x.ravel() % 10, length=10),
        lambda x: np.bincount(x.ravel() % 10, minlength=10),
        dtypes=("int32",),
    ),
]
