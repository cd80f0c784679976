"""Compares each value of a run with the recorded one, and gives the program that one instead."""

from __future__ import annotations

import collections
import functools
import math
import os
from typing import Any

import numpy as np

from . import arrays, distance, names, rounding, store
from .arrays import Numbers
from .distance import Mismatch
from .journal import Journal, tally
from .observer import GRADIENT, INPUT, KEY, RESULT, Observer, Remembered
from .plan import GROSS
from .stack import Call

DRAWS, WEIGHTS = "random_draws", "initial_weights"
#: Of the calls that ran compiled and differ, the next run looks inside the first of each line, and
#: each later one that is off by so many times more than any before it.
_JUMP, _MOST_SUSPECTS = 10, 8


class Comparer(Observer):
    keeps_compiled = False

    def __init__(self, journal: Journal) -> None:
        super().__init__(journal)
        self._compared = Remembered()
        self._terms = rounding.Terms(self.plan.tolerance, may_rerun=self.plan.feed)
        self._worst: dict[tuple[str, str], float] = {}
        self._visits_within: dict[str, dict[str, int]] = {}
        self._squares: dict[Call, list[Any]] = collections.defaultdict(lambda: [0.0, 0.0, None])

    @functools.cached_property
    def _reader(self) -> store.Reader:
        return store.Reader(os.path.join(self.plan.recording, self.journal.name))

    def take(self, call: Call, part: str, array: Any, new: Numbers, role: str) -> Any:
        offset = self._reader.offset(call.key_of(part))
        if offset == store.STOPPED:
            self.journal.stop(call)
        self.journal.visit(call)
        known = self._compared.get(new.owner)
        if known and known[0] == offset:
            self.journal.count(call, new)
            self._add_squares(call, role, *known[1:])
            return array
        old = None if offset is None else self._reader.array(offset)
        if not (old := old and _partner(old, new, call)):
            if call.step and call.kind and call.parent:  # this draw shows in its caller's result
                call.parent.kind = call.kind
            else:
                tally(self.summary.unmatched, call)
            return array
        self.journal.count(call, new)
        squares = 0.0, 0.0
        if not distance.is_identical(old.data, new.data):
            squares = self._judge(call, part, old, new, role)
            if not self.summary.first_rounding:
                self.summary.first_rounding = call.place
                self.summary.is_abrupt = bool(self.summary.differences) and _is_plain(call)
            array = self._fed(call, array, old, new, role) if self.plan.feed else array
        self._terms.note(call, part, old.data, role == GRADIENT)
        if not self.plan.feed:
            squares = (
                squares if squares[0] else (0.0, distance.typical(old.data) ** 2 * old.data.size)
            )
            self._add_squares(call, role, *squares)
        fed = arrays.numbers(array) if new.owner is not None and role != KEY else None
        self._compared.set(fed and fed.owner, (offset, *squares))
        return array

    def _judge(
        self, call: Call, part: str, old: Numbers, new: Numbers, role: str
    ) -> tuple[float, float]:
        """Note a difference, if it is one, and return its sums of squares. Else they are 0."""
        if role == KEY:  # only what is drawn from it counts
            return 0, 0
        is_retyped = old.data.dtype != new.data.dtype and role != INPUT
        if old.shape != new.shape:
            self.journal.add(call, part, "type_or_shape", old, new, None)
            return math.inf, 1
        gap = max(rounding.gap_of(call, old.data), distance.epsilon(new.data.dtype))
        found = distance.mismatch(old.data, new.data, self.plan.tolerance, gap)
        if is_retyped:
            self.journal.add(call, part, "type_or_shape", old, new, found)
            return math.inf, 1
        if not found:
            return 0, 0
        kind = _kind(call, new, role)
        if call.redraw and call.parent and (again := arrays.numbers(call.redraw())):
            is_the_key = again.data.shape == old.data.shape and not distance.mismatch(
                old.data, again.data, self.plan.tolerance, gap
            )
            call.package = names.package_of(call.parent.callee) if is_the_key else ""
        if kind == "mathematics" and self._terms.explain(call, part, old, new, found, gap, role):
            tally(self.summary.cancelled, call)
            return 0, 0
        if call.is_eager is False and self.plan.feed:
            self._suspect(call, part, old, found)
        elif not (role == GRADIENT and call.differs):  # another value has another gradient
            self.journal.add(call, part, kind, old, new, found)
        if self.plan.feed:
            return 0, 0
        if call.place not in self.summary.suspects and self._is_gross(call, found):
            self.summary.suspects[call.place] = [call.key]
        if not self.summary.grown and not self._squares[call][2] and role == RESULT:
            self._squares[call][2] = part, kind, old, new, found
        return distance.squares(old.data, new.data) if math.isfinite(found.error) else (math.inf, 1)

    def _is_gross(self, call: Call, found: Mismatch) -> bool:
        """Whether an error is large beside all the results of its call, or stands alone."""
        call.scale = call.scale or rounding.largest_typical(call.results)
        return found.is_isolated or found.error > GROSS * self.plan.tolerance * call.scale

    def _suspect(self, call: Call, part: str, old: Numbers, found: Mismatch) -> None:
        """Within one compiled call rounding may grow too, so only a look inside can tell."""
        error, worst = found.error / (distance.typical(old.data) or 1), (call.site[0], part)
        keys = self.summary.suspects.setdefault(call.place, [])
        is_first = not keys or (worst not in self._worst and error > GROSS * self.plan.tolerance)
        if (is_first or error > _JUMP * self._worst.get(worst, math.inf)) and call.key not in keys:
            keys.append(call.key)
            del keys[_MOST_SUSPECTS // 2 : -_MOST_SUSPECTS // 2]
        self._worst[worst] = max(error, self._worst.get(worst, 0))

    def _fed(self, call: Call, array: Any, old: Numbers, new: Numbers, role: str) -> Any:
        data = old.data.astype(new.data.dtype) if role == INPUT else old.data
        if isinstance(array, arrays.Tracer):
            if data.size != new.data.size or old.batches != new.batches:
                self.journal.stop(call)  # every later value would differ for this one cause
            array = array if old.shape == new.shape else array.reshape(old.shape)
            array = array if data.dtype == new.data.dtype else array.astype(data.dtype)
        return arrays.with_numbers(array, data)

    def _add_squares(self, call: Call, role: str, errors: float, sizes: float) -> None:
        if role == RESULT and not self.plan.feed:
            self._squares[call][0] += errors
            self._squares[call][1] += sizes

    def runs_eagerly(self, call: Call) -> bool:
        """Do as the recorded run did. A compiled call has the visits of the last eager one."""
        visits = self.journal.visits
        if self._reader.offset(call.key) != store.LEFT_COMPILED:
            call.spending = {**visits}
            return True
        tally(self.summary.left_compiled, call)
        for site, count in self._visits_within.get(call.share, {}).items():
            visits[site] += count
        return False

    def finish(self, call: Call) -> None:
        if call.spending is not None:
            now, before = {**self.journal.visits}.items(), call.spending
            within = {site: n - before.get(site, 0) for site, n in now if site != call.site[0]}
            self._visits_within[call.share] = {x: n for x, n in within.items() if n}
        if not (squares := self._squares.pop(call, None)):
            return
        errors, sizes, first = squares
        self.summary.last_distance = min(math.sqrt(errors / sizes) if sizes else errors, 1e30)
        if first and self.summary.last_distance > self.plan.tolerance and not self.summary.grown:
            self.summary.grown = self.journal.described(call, *first)
            if self.plan.inside:  # that is all that such a run looks for
                self.journal.stop(call)


def _partner(old: Numbers, new: Numbers, call: Call) -> Numbers | None:
    """Return the old value in the new one's layout, or None if the two are not the same thing."""
    if old.shape != new.shape:
        # A library may draw in another shape and reshape the draw.
        return None if call.kind and not call.step.startswith("parameter") else old
    if old.data.shape == new.data.shape:
        return Numbers(old.data, new.batches)
    if old.batches:
        return None
    return Numbers(np.ascontiguousarray(np.broadcast_to(old.data, new.data.shape)), new.batches)


def _is_plain(call: Call) -> bool:
    """Whether it is an operator or a function of JAX's, which runs none of the user's code."""
    if not (call.callee and call.arguments):
        return not call.callee
    given = *call.arguments[0], *call.arguments[1].values()
    is_jaxs = names.package_of(call.callee) == "jax" and not names.is_transformed(call.callee)
    return is_jaxs and all(arrays.is_any_array(x) or isinstance(x, (int, float)) for x in given)


def _kind(call: Call, new: Numbers, role: str) -> str:
    if role == INPUT:
        return "input"
    if role == RESULT and call.kind:
        return call.kind
    module = names.module_of(call.callee) if call.callee and role == RESULT else ""
    if module.endswith(".initializers"):
        return WEIGHTS
    if new.data.dtype.name != "uint32" or new.shape[-1:] not in ((2,), (4,)):
        return "mathematics"
    # It has the form of a key, which jax.random or another library may return.
    is_another_librarys = names.package_of(call.callee) not in ("", "jax")
    return DRAWS if is_another_librarys or "random" in module or "prng" in module else "mathematics"
