"""Decides whether a program's values agree with its reference. Nothing here uses JAX."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Optional

import numpy as np

#: The error allowed, as a fraction of the size of an element's terms. float32 gets enough for a
#: sum of tens of thousands of terms in any order. bfloat16 gets 8 roundings. float16 gets as much,
#: because some backends accumulate its matrix products in float16 itself.
TOLERANCES = {"float32": 1e-4, "complex64": 1e-4, "float16": 2**-5, "bfloat16": 2**-5}
#: A TPU computes exp, log and tanh with fewer correct digits than float32 holds.
TRANSCENDENTAL_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Reference:
    """What a program should return."""

    values: np.ndarray
    """In 64 bits."""
    dtype: str
    allowed_error: np.ndarray
    """For each element. It is zero where the result must be exact."""


def widened(array: np.ndarray) -> np.ndarray:
    """The same values in the 64-bit type of their kind."""
    array = np.asarray(array)
    if "float" in array.dtype.name:
        return array.astype("float64")
    return array.astype({"b": "bool", "c": "complex128"}.get(array.dtype.kind, "int64"))


def size_of_terms(
    function: Callable[..., np.ndarray],
    inputs: Sequence[np.ndarray],
    result: np.ndarray,
    random: np.random.RandomState,
) -> np.ndarray:
    """Estimate, for each element of the result, the size of the numbers that it was made from.

    A sum that cancels keeps the rounding errors of its terms. Their size shows in how far the
    element moves when each input is disturbed by a tiny random fraction of itself. The mean over
    the array is added, since two trials can miss for one element.
    """
    step, trials = 1e-8, 2
    size = abs(result)
    for _ in range(trials):
        disturbed = [
            x * random.uniform(1 - 2 * step, 1 + 2 * step, x.shape) if x.dtype.kind in "fc" else x
            for x in inputs
        ]
        size = size + abs(function(*disturbed) - result) / (step * trials)
    return size + size.mean()


def disagreement(values: np.ndarray, reference: Reference) -> Optional[str]:
    """One sentence that says what is wrong with the values, or None if they are right."""
    expected = reference.values
    if values.shape != expected.shape:
        return f"the result has shape {values.shape} and should have {expected.shape}"
    if values.dtype.name != reference.dtype:
        return f"the result has type {values.dtype.name} and should have {reference.dtype}"
    actual = widened(values)
    # Written so that a NaN counts as wrong.
    wrong = ~(abs(actual * 1.0 - expected) <= reference.allowed_error)
    if not wrong.any():
        return None
    first = tuple(int(i) for i in np.unravel_index(wrong.argmax(), wrong.shape))
    style = ".7g" if actual.dtype.kind in "fc" else ""
    return (
        f"{wrong.sum()} of {wrong.size} elements are wrong; the first, at {first}, "
        f"is {actual[first].item():{style}} and should be {expected[first].item():{style}}"
    )
