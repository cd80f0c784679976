"""Decides whether two arrays agree. Every element is compared, and nothing here uses JAX."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

#: The gap between 1 and the next number of each type, and the number of bits of its fraction.
_FRACTION_BITS = {"float64": 52, "float32": 23, "float16": 10, "bfloat16": 7}
_FRACTION_BITS |= {"complex128": 52, "complex64": 23}
#: A result may be off by so many of those gaps, times the size of the terms that it was made from.
ROUNDINGS = 16
#: A type with few digits may differ by so many gaps, whatever the tolerance.
_LEAST_GAPS = 4
#: An element near zero may be off by so many times the largest error of those that agree.
_SPREAD = 30
#: If at most so many elements of a large array differ at all, no reordered sum is the cause.
_FEW, _LARGE = 16, 1000
#: Arrays are compared in pieces of so many elements, which bounds the memory.
_PIECE = 2**18


@dataclass(frozen=True)
class Mismatch:
    """The elements that are beyond the tolerance."""

    count: int
    position: int
    """Of the worst, in the flattened array."""
    error: float
    """How far the worst is off. It is infinite if rounding cannot be the cause."""
    is_isolated: bool = False
    """Whether nearly all the other elements of a large array are exactly equal."""


def epsilon(dtype: Any) -> float:
    """Return the gap between 1 and the next number, or 0 for a type that is exact."""
    name = dtype.name
    return 2.0 ** -_FRACTION_BITS.get(name, 2) if "float" in name or "complex" in name else 0.0


def rounding_error(tolerance: float, gap: float) -> float:
    """Return how far rounding may move a result, as a fraction of the size of its terms."""
    return min(ROUNDINGS * gap, max(tolerance, _LEAST_GAPS * gap))


def is_identical(old: Any, new: Any) -> bool:
    if old.dtype != new.dtype or old.shape != new.shape:
        return False
    if old.size < _LARGE:
        return bool(old.tobytes() == new.tobytes())
    bits = f"u{min(old.itemsize, 8)}"
    return all(np.array_equal(x.view(bits), y.view(bits)) for _, x, y in _pieces(old, new, False))


def typical(array: Any) -> float:
    """Return the median size of the elements that are finite and not zero, from a sample."""
    if not epsilon(array.dtype):
        return 0.0
    sample = abs(_computable(array.flat[:: array.size // 1024 | 1]))
    sample = np.sort(sample[np.isfinite(sample) & (sample > 0)])
    return float(sample[sample.size // 2]) if sample.size else 0.0


def mismatch(old: Any, new: Any, tolerance: float, gap: float) -> Mismatch | None:
    """Compare two arrays of one shape, which were computed with the precision `gap`.

    An element agrees if it is within the tolerance, as a fraction of itself. One that is small
    because its terms cancel keeps their rounding errors, so it may also be off by as much as the
    rest of the array shows those to be.
    """
    if not epsilon(old.dtype) and not epsilon(new.dtype):
        wrong = np.ravel(old != new)
        return Mismatch(int(wrong.sum()), int(wrong.argmax()), math.inf) if wrong.any() else None
    if not tolerance:
        return _beyond(old, new, 0, 0)[0]
    tolerance = max(tolerance, _LEAST_GAPS * gap)
    size = typical(old)
    rounding = rounding_error(tolerance, gap) * size
    found, unequal, noise, largest = _beyond(old, new, tolerance, 0)
    if not found or math.isinf(found.error):
        return found
    if unequal <= _FEW and old.size >= _LARGE:
        return _isolated(old, new, tolerance, gap)
    if not noise and np.count_nonzero(old) - unequal >= _FEW:
        return found  # the other elements are exact, so they show no rounding
    floor = max(rounding, min(_SPREAD * noise, tolerance * max(largest, size)))
    return None if found.error <= floor else _beyond(old, new, tolerance, floor)[0]


def _beyond(
    old: Any, new: Any, tolerance: float, floor: float
) -> tuple[Mismatch | None, int, float, float]:
    """Return the elements that are off by over both bounds, and how many differ at all.

    Of those that differ and agree, it also returns the largest error and the largest size.
    """
    count, position, worst, unequal, noise, largest = 0, 0, 0.0, 0, 0.0, 0.0
    for start, x, y in _pieces(old, new):
        error, size = _errors(x, y), abs(x)
        differs = error > np.finfo(error.dtype).tiny  # a device may flush smaller numbers to zero
        wrong = differs & np.logical_not(error < np.maximum(tolerance * size, floor))
        unequal += np.count_nonzero(differs)
        if found := np.count_nonzero(wrong):
            count, places = count + found, np.flatnonzero(wrong)
            place = places[error[places].argmax()]
            if error[place] > worst:
                position, worst = start + int(place), float(error[place])
            error[places] = 0
        place = error.argmax()
        if error[place] > noise:
            noise, largest = float(error[place]), float(size[place])
    return Mismatch(int(count), position, worst) if count else None, unequal, noise, largest


def _isolated(old: Any, new: Any, tolerance: float, gap: float) -> Mismatch | None:
    """Judge each of a few unequal elements by the size of its neighbours, and not of the array."""
    wrong = {}
    for start, x, y in _pieces(old, new):
        error = _errors(x, y)
        bound = np.maximum(tolerance * abs(x), np.finfo(error.dtype).tiny)
        for place in np.flatnonzero(error > bound):
            if error[place] > rounding_error(tolerance, gap) * typical(x[max(0, place - 8) :][:17]):
                wrong[start + int(place)] = float(error[place])
    position = max(wrong, key=wrong.__getitem__, default=0)
    return Mismatch(len(wrong), position, wrong[position], True) if wrong else None


def squares(old: Any, new: Any) -> tuple[float, float]:
    """Return the sums of the squares of the errors, and of the finite elements of `old`."""
    errors = sizes = 0.0
    for _, x, y in _pieces(old, new):
        error, size = _errors(x, y).astype("float64"), abs(x).astype("float64")
        size = np.where(np.isfinite(size), size, 0)
        errors, sizes = errors + float((error * error).sum()), sizes + float((size * size).sum())
    return errors, sizes


def coarsened(array: Any, share: float) -> Any:
    """Return an array with this share of each fraction's bits rounded away.

    That disturbs it as rounding errors do, while round numbers, ties and order stay as they are.
    """
    if array.dtype.name not in _FRACTION_BITS:
        return array
    if array.dtype.kind == "c":
        return (coarsened(array.real, share) + 1j * coarsened(array.imag, share)).astype(
            array.dtype
        )
    dropped = max(1, round(share * min(_FRACTION_BITS[array.dtype.name], 23)))
    bits = np.array(array).reshape(-1).view(f"u{array.itemsize}")
    half, step = (bits.dtype.type(each) for each in (2 ** (dropped - 1), 2**dropped))
    rounded = ((bits + half) // step * step).view(array.dtype).reshape(array.shape)
    with np.errstate(all="ignore"):
        is_finite = np.isfinite(_computable(rounded)) & np.isfinite(_computable(array))
    return np.where(is_finite, rounded, array).astype(array.dtype)


def _errors(old: Any, new: Any) -> Any:
    """Return each element's error: 0 where both have the same NaN or infinity, else infinite."""
    error = abs(old - new)
    if not math.isfinite(error.max()):
        is_same = (old == new) | (np.isnan(old) & np.isnan(new))
        error = np.where(is_same, 0, np.where(np.isfinite(error), error, np.inf))
    return error


def _computable(array: Any) -> Any:
    if array.dtype.name in ("float32", "float64", "complex64", "complex128"):
        return array
    return array.astype("float32" if epsilon(array.dtype) else "float64")


def _pieces(old: Any, new: Any, to_compute: bool = True) -> Iterator[tuple[int, Any, Any]]:
    old, new = np.ravel(old), np.ravel(new)
    with np.errstate(all="ignore"):  # this holds in the caller's loop too
        for start in range(0, old.size, _PIECE):
            x, y = old[start : start + _PIECE], new[start : start + _PIECE]
            yield (start, _computable(x), _computable(y)) if to_compute else (start, x, y)
