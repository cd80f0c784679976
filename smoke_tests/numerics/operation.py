"""What an operation is, and how its seeded inputs are drawn."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Optional

import jax.numpy as jnp
import numpy as np

# A type that is listed twice is chosen twice as often.
SINGLE = ("float32",)
FLOATS = ("float32", "float32", "float32", "bfloat16", "float16")
#: For long sums that a device may accumulate in the type of their terms.
WIDE = ("float32", "float32", "int32")
REALS = (*FLOATS, "int32", "uint32")
NUMBERS = (*FLOATS, "int32", "complex64")
ANY = (*NUMBERS, "int8", "uint8", "bool")

#: An exact operation only moves or selects values. A transcendental one calls exp, log or the like.
Accuracy = Literal["exact", "arithmetic", "transcendental"]


def seeded(name: str) -> np.random.RandomState:
    """A generator whose stream depends on this name alone, in every release of NumPy."""
    return np.random.RandomState(zlib.crc32(name.encode()))


@dataclass(frozen=True)
class Draw:
    """Draws the inputs of one program. Only `rows` is ever in the thousands."""

    random: np.random.RandomState
    dtype: str
    rows: int
    columns: int
    depth: int

    def values(self, *shape: int, scale: float = 1) -> np.ndarray:
        """Normally distributed numbers, or small integers, in the program's type."""
        if self.dtype == "bool":
            return self.mask(*shape)
        if "int" in self.dtype:
            low = 0 if self.dtype.startswith("u") else -100
            return self.random.randint(low, 100, shape, "int32").astype(self.dtype)
        values = scale * self.random.randn(*shape)
        if self.dtype == "complex64":
            return (values + 1j * scale * self.random.randn(*shape)).astype(self.dtype)
        # A device may flush float16's subnormal numbers to zero.
        return self._cast(np.where(abs(values) < 1e-4, 1e-4, values))

    def matrix(self) -> np.ndarray:
        return self.values(self.rows, self.columns)

    def weights(self, *shape: int) -> np.ndarray:
        """Values that keep a product over all their axes but the last near 1."""
        return self.values(*shape, scale=np.prod(shape[:-1]) ** -0.5)

    def untied(self) -> np.ndarray:
        """A matrix in which no row has a value twice."""
        return self._cast(self.random.rand(self.rows, self.columns).argsort(1))

    def mask(self, *shape: int) -> np.ndarray:
        return self.random.rand(*shape) < 0.5

    def indices(self, limit: int, *shape: int) -> np.ndarray:
        return self.random.randint(0, limit, shape, "int32")

    def unique_indices(self, limit: int, count: int) -> np.ndarray:
        return self.random.permutation(limit)[:count].astype("int32")

    def _cast(self, values: np.ndarray) -> np.ndarray:
        return values.astype("float32").astype(getattr(jnp, self.dtype))


@dataclass(frozen=True)
class Operation:
    """One computation, written once in JAX and once in NumPy."""

    name: str
    inputs: Callable[[Draw], tuple[np.ndarray, ...]]
    compute: Callable[..., Any]
    reference: Callable[..., Any]
    """Takes the same inputs, widened to 64 bits."""
    pullback: Optional[Callable[..., Any]] = None
    """Given g and the inputs, the gradient of sum(g * result) in the first input, in NumPy."""
    dtypes: tuple[str, ...] = FLOATS
    accuracy: Accuracy = "arithmetic"
    result_dtype: Optional[str] = None
    """The type of the result, if it is not the program's type."""


def updated(array: np.ndarray, index: Any, values: Any, combine: Any = None) -> np.ndarray:
    """A copy of the array with values assigned at the index, or combined in by a ufunc."""
    result = np.array(array)
    if combine:
        combine.at(result, index, values)
    else:
        result[index] = values
    return result


def scattered(like: np.ndarray, index: Any, values: Any) -> np.ndarray:
    """Zeros with the values added at the index, which is the gradient of `like[index]`."""
    return updated(np.zeros_like(like), index, values, np.add)


def softmax(x: np.ndarray) -> np.ndarray:
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)
