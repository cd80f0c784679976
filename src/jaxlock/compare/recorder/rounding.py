"""Decides whether rounding explains a value that is beyond the tolerance.

A sum whose terms cancel keeps the rounding errors of those terms, and so does the solution of an
ill-conditioned system. Two releases then differ by more than any tolerance, with no change of
mathematics.
"""

from __future__ import annotations

import collections
import functools
import math
import os
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from . import arrays, distance, names
from .arrays import Numbers, jax
from .distance import Mismatch
from .observer import GRADIENT, RESULT, Coarsener
from .stack import Call, changed, state

#: The shares of each number's bits that are rounded away, in one run each.
_COARSENINGS = (0.13, 0.22)
#: Rounding explains a difference if such a run is off by at least these parts of it.
_OF_ITS_ERROR, _OF_ITS_ELEMENTS = 1 / 4, 1 / 8
#: By default, these devices round the float32 inputs of a matrix product to fewer bits.
_PRODUCT_GAPS = {"gpu": 2.0**-10, "tpu": 2.0**-7}


def gap_of(call: Call, data: Any) -> float:
    """Return the precision with which a call computed an array."""
    own = distance.epsilon(data.dtype)
    return max(own, call.gap, _device_gap() if own >= 2.0**-23 else 0)


@functools.cache
def _device_gap() -> float:
    is_precise = os.environ.get("JAX_DEFAULT_MATMUL_PRECISION") in ("highest", "float32")
    return 0 if is_precise else _PRODUCT_GAPS.get(jax.default_backend(), 0)


class Terms:
    """Estimates the size of the terms from which a value was made."""

    def __init__(self, tolerance: float, may_rerun: bool) -> None:
        self._tolerance, self._may_rerun = tolerance, may_rerun
        self._largest: dict[tuple[str, str, str], float] = {}
        self._gradients: collections.deque[Any] = collections.deque(maxlen=3)

    def note(self, call: Call, part: str, data: Any, is_gradient: bool) -> None:
        """Remember a value. If a later one is much smaller, its terms may have cancelled."""
        if not call.visit & (call.visit - 1):
            key = call.site[0], call.step, part
            self._largest[key] = max(distance.typical(data), self._largest.get(key, 0))
        if is_gradient:
            self._gradients.append(data)

    def explain(
        self,
        call: Call,
        part: str,
        old: Numbers,
        new: Numbers,
        found: Mismatch,
        gap: float,
        role: str,
    ) -> bool:
        if not self._tolerance:
            return False
        is_pure = call.callee and names.package_of(call.callee) == "jax"
        reruns = is_pure and role == RESULT and self._may_rerun and not call.has_inner_values
        if not found.is_isolated and self._cancels(call, part, old, found, gap, role, reruns):
            return True
        if not reruns:
            return False
        function, (args, kwargs) = call.callee, call.arguments
        if isinstance(function, types.MethodType):
            function, args = function.__func__, [call.callee.__self__, *args]
        runs = coarse_results(call, function, args, kwargs)
        return any(is_as_far(new.data, x.get(part), found, self._tolerance, gap) for x in runs)

    def _cancels(
        self,
        call: Call,
        part: str,
        old: Numbers,
        found: Mismatch,
        gap: float,
        role: str,
        reruns: bool,
    ) -> bool:
        """Whether the error is small beside the terms. A rerun knows better than the arguments."""
        summed = () if reruns else self._summed(call, old.data.size, role)
        terms = max([self._largest.get((call.site[0], call.step, part), 0), *summed])
        if found.error <= distance.rounding_error(self._tolerance, gap) * terms:
            return True
        is_jaxs = role == RESULT and names.package_of(call.callee) == "jax"
        return is_jaxs and is_noise(old.data, found, gap, call.results)

    def _summed(self, call: Call, size: int, role: str) -> Iterator[float]:
        """Yield the size of a sum over each array that a value may be a reduction of."""
        summed = []
        if role == GRADIENT or names.is_transformed(call.callee):
            summed = [*self._gradients]
        if role == RESULT:
            given = call.arguments, getattr(call.callee, "__self__", None)
            size = sum(each.size for each in _data(call.results))
            summed += (each for each in _data(given) if each.size > size)
        yield from (distance.typical(x) * math.sqrt(max(1, x.size / max(size, 1))) for x in summed)


def _data(tree: Any) -> Iterator[Any]:
    return (each.data for each in arrays.all_numbers(tree))


def largest_typical(tree: Any) -> float:
    return max(map(distance.typical, _data(tree)), default=0)


def is_noise(data: Any, found: Mismatch, gap: float, results: Any) -> bool:
    """Whether an array is all rounding error beside the other results of its call.

    The gradient of a bias that has no effect is like that, and so is a solver's last residual.
    """
    floor = distance.ROUNDINGS * min(gap, 2.0**-11) * largest_typical(results)
    return found.error <= floor and distance.typical(data) <= floor


def coarse_results(
    call: Call, function: Callable[..., Any], args: Iterable[Any], kwargs: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    """Yield a function's results by their paths, from runs in which every value is disturbed."""
    for share in _COARSENINGS:
        observer, scratch = Coarsener(state.observer.journal, share), Call(None, call.site)

        def coarsened(path: str, array: Any) -> Any:
            return observer.see(scratch, path, array, RESULT)  # noqa: B023

        with changed(observer=observer, call=scratch, is_verifying=True):
            given = arrays.mapped((args, kwargs), arrays.is_any_array, coarsened)
            try:
                results = arrays.leaves(function(*given[0], **given[1]))
            except Exception:  # the program may check its own numbers
                return
        yield results


def is_as_far(data: Any, coarse: Any, found: Mismatch, tolerance: float, gap: float) -> bool:
    """Whether a disturbed run's array is about as far from `data` as the one in question."""
    numbers = None if coarse is None else arrays.numbers(coarse)
    if not numbers or numbers.data.shape != data.shape:
        return False
    own = distance.mismatch(data, numbers.data, tolerance, gap)
    return bool(
        own
        and own.error >= _OF_ITS_ERROR * found.error
        and own.count >= _OF_ITS_ELEMENTS * found.count
    )
