"""Reductions, matrix products and convolutions."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from numerics.operation import FLOATS, NUMBERS, REALS, WIDE, Draw, Operation, softmax


def total(name, shape, axes) -> Operation:
    return Operation(
        name,
        lambda d: (d.values(*shape(d)),),
        lambda x: jnp.sum(x, axes),
        lambda x: x.sum(axes),
        lambda g, x: np.broadcast_to(np.expand_dims(g, axes), x.shape),
        NUMBERS,
    )


REDUCTION = [
    total("sum_of_each_row", lambda d: (d.rows, d.columns), (1,)),
    total("sum_of_each_column", lambda d: (d.rows, d.columns), (0,)),
    total("sum_of_outer_axes", lambda d: (2, d.rows, d.columns), (0, 2)),
    Operation(
        "masked_total",
        lambda d: (d.matrix(), d.mask(d.rows, d.columns)),
        lambda x, keep: jnp.sum(x * keep),
        lambda x, keep: x[keep].sum(),
        lambda g, x, keep: g * keep,
        REALS,
    ),
    Operation(
        "max",
        lambda d: (d.untied(),),
        lambda x: jnp.max(x, 1),
        lambda x: x.max(1),
        lambda g, x: g[:, None] * (x.argmax(1)[:, None] == np.arange(x.shape[1])),
        (*REALS, "int8"),
        "exact",
    ),
    Operation(
        "argmin",
        lambda d: (d.untied(),),
        lambda x: jnp.argmin(x, 1),
        lambda x: x.argmin(1),
        dtypes=(*REALS, "uint8"),
        result_dtype="int32",
    ),
    Operation(
        "variance",
        lambda d: (d.matrix(),),
        lambda x: jnp.var(x, 0),
        lambda x: x.var(0),
        lambda g, x: 2 * g * (x - x.mean(0)) / len(x),
    ),
    Operation(
        "cumsum",
        lambda d: (d.matrix(),),
        lambda x: jnp.cumsum(x, 0),
        lambda x: x.cumsum(0),
        lambda g, x: g[::-1].cumsum(0)[::-1],
        WIDE,
    ),
    Operation(
        "logsumexp",
        lambda d: (d.matrix(),),
        lambda x: jax.nn.logsumexp(x, 1),
        lambda x: np.log(np.exp(x).sum(1)),
        lambda g, x: g[:, None] * softmax(x),
        accuracy="transcendental",
    ),
    Operation(
        "sort",
        lambda d: (d.matrix(),),
        lambda x: jnp.sort(x, 1),
        lambda x: np.sort(x, 1),
        dtypes=REALS,
        accuracy="exact",
    ),
]


def product(name, subscripts, compute=None) -> Operation:
    """A product of two arrays whose axes are rows (r), columns (c), depth (d) and a batch (b)."""
    left, right, result = subscripts.replace("->", ",").split(",")

    def inputs(d: Draw):
        lengths = {"r": d.rows, "c": d.columns, "d": d.depth, "b": 2}
        return tuple(d.values(*(lengths[axis] for axis in axes)) for axes in (left, right))

    return Operation(
        name,
        inputs,
        compute or (lambda x, y: jnp.einsum(subscripts, x, y)),
        lambda x, y: np.einsum(subscripts, x, y),
        lambda g, x, y: np.einsum(f"{result},{right}->{left}", g, y),
        NUMBERS,
    )


MATMUL = [
    product("matrix_matrix", "rc,cd->rd", jnp.matmul),
    product("matrix_vector", "rc,c->r", jnp.dot),
    product("left_transposed", "rc,rd->cd", lambda x, y: x.T @ y),
    product("right_transposed", "dc,rc->dr", lambda x, y: x @ y.T),
    product("batched", "brc,bcd->brd", jnp.matmul),
    product("two_contracted_axes", "brc,dcb->dr"),
]


def image(d: Draw, rank: int = 2) -> np.ndarray:
    """Two signals or images, channels last, with about as many positions as there are rows."""
    side = math.isqrt(d.rows // 2)
    extent = (d.rows // 2 + 4,) if rank == 1 else (side + 3, side + 4)
    return d.values(2, *extent, min(d.columns, 16))


def convolution(name, rank, stride=1, dilation=1, pad=1, depthwise=False, of_kernel=False):
    """A convolution of width 3. With `of_kernel`, the kernel is the first input."""
    layout = ("NWC", "WIO", "NWC") if rank == 1 else ("NHWC", "HWIO", "NHWC")
    padding = [(0, 0), *[(pad, pad)] * rank, (0, 0)]
    order = -1 if of_kernel else 1

    def inputs(d: Draw):
        x = image(d, rank)
        channels = (1, x.shape[-1]) if depthwise else (x.shape[-1], min(d.depth, 32))
        return (x, d.weights(*[3] * rank, *channels))[::order]

    def compute(*arrays):
        x, kernel = arrays[::order]
        steps = [stride] * rank, padding[1:-1], None, [dilation] * rank
        return lax.conv_general_dilated(x, kernel, *steps, layout, x.shape[-1] if depthwise else 1)

    def taps(padded, kernel):
        """Each position in the kernel, with its matrix and the part of the input that it meets."""
        for tap in np.ndindex(*kernel.shape[:rank]):
            ends = zip(tap, padded.shape[1:])
            window = [slice(t * dilation, n - (2 - t) * dilation, stride) for t, n in ends]
            matrix = np.diag(kernel[tap][0]) if depthwise else kernel[tap]
            yield tap, matrix, (slice(None), *window)

    def reference(*arrays):
        x, kernel = arrays[::order]
        x = np.pad(x, padding)
        return sum(x[window] @ matrix for _, matrix, window in taps(x, kernel))

    def pullback(g, *arrays):
        x, kernel = arrays[::order]
        x = np.pad(x, padding)
        gradient = np.zeros_like(kernel if of_kernel else x)
        for tap, matrix, window in taps(x, kernel):
            if of_kernel:
                gradient[tap] = np.tensordot(x[window], g, [range(rank + 1)] * 2)
            else:
                gradient[window] += g @ matrix.T
        inside = tuple(slice(low, n - high) for (low, high), n in zip(padding, x.shape))
        return gradient if of_kernel else gradient[inside]

    return Operation(name, inputs, compute, reference, pullback, FLOATS)


CONVOLUTION = [
    convolution("signal_dilated", 1, dilation=2, pad=2),
    convolution("image", 2),
    convolution("image_strided", 2, stride=2),
    convolution("image_depthwise", 2, depthwise=True),
    convolution("kernel_unpadded", 2, pad=0, of_kernel=True),
    Operation(
        "max_pool",
        lambda d: (image(d),),
        lambda x: lax.reduce_window(x, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"),
        lambda x: np.max(
            [
                x[:, i:, j:][:, : x.shape[1] - 1 : 2, : x.shape[2] - 1 : 2]
                for i, j in np.ndindex(2, 2)
            ],
            0,
        ),
        accuracy="exact",
    ),
]
