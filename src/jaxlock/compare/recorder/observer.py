"""What is done with each value of a run. `Recorder` writes them, and `comparer` reads them."""

from __future__ import annotations

import functools
import os
import time
import weakref
import zlib
from typing import Any

from . import arrays, distance, store
from .arrays import Numbers
from .journal import Journal, tally
from .plan import EAGER_SECONDS, EAGER_VALUES, MOST_VALUES
from .stack import Call

#: The roles of a value: what a call returns, data that it is given, the gradient of its argument,
#: and the key with which a library draws.
RESULT, INPUT, GRADIENT, KEY = "result", "input", "gradient", "key"
#: Past this part of the limit on bytes, no more calls run eagerly, so that the rest may still fit.
_EAGER_PART = 0.75


class Observer:
    """Runs everything eagerly, and only counts the values."""

    keeps_compiled = True
    """Whether the program goes on with the compiled result of a call that was verified."""

    has_effects = False
    """Whether the program has made a mutable array or a callback, which must not run twice."""

    def __init__(self, journal: Journal) -> None:
        self.journal, self.plan, self.summary = journal, journal.plan, journal.summary
        self.work = 0
        """How many values have passed, or their like in turns of loops."""

    def see(self, call: Call, part: str, array: Any, role: str) -> Any:
        """Return the array with which the program goes on."""
        if self.plan.task != "compiled" and self.journal.is_in_a_pool:
            return array
        if not (numbers := arrays.numbers(array)):
            tally(self.summary.traced, call)
            return array
        self.spend(call, 1)
        gap = distance.epsilon(numbers.data.dtype)
        for each in call.with_callers():
            is_known = each is not call and each.has_inner_values
            if is_known and each.gap >= gap:
                break
            each.gap = max(each.gap, gap)
            each.has_inner_values |= each is not call
        return self.take(call, part, array, numbers, role)

    def spend(self, call: Call, work: int) -> None:
        self.work += work
        if self.work > MOST_VALUES:
            self.journal.stop(call)

    def take(self, call: Call, part: str, array: Any, numbers: Numbers, role: str) -> Any:
        self.summary.places.setdefault(call.place, 0)
        return array

    def runs_eagerly(self, call: Call) -> bool:
        """Decide for a call that has reached a compiled function, or for one turn of a loop."""
        return True

    def finish(self, call: Call) -> None:
        """Note the end of a call, whose results have been seen."""

    def verifies(self, call: Call) -> bool:
        return self.plan.task == "compiled" or (
            bool(self.plan.verify) and call.key in self.plan.verify
        )


class Coarsener(Observer):
    """Disturbs every value as rounding would, which shows how far rounding can move a result."""

    def __init__(self, journal: Journal, share: float) -> None:
        super().__init__(journal)
        self.share = share

    def take(self, call: Call, part: str, array: Any, numbers: Numbers, role: str) -> Any:
        data = distance.coarsened(numbers.data, self.share)
        return array if data is numbers.data else arrays.with_numbers(array, data)


class Remembered:
    """What is known of arrays that are still alive, so that none is written or compared twice."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[Any, Any]] = {}

    def get(self, array: Any) -> Any:
        return self._entries.get(id(array), (None, None))[1]

    def set(self, array: Any, value: Any) -> None:
        if array is not None and type(array).__weakrefoffset__:
            forget = functools.partial(self._entries.pop, id(array))
            self._entries[id(array)] = weakref.ref(array, forget), value


class Recorder(Observer):
    keeps_compiled = False

    def __init__(self, journal: Journal) -> None:
        super().__init__(journal)
        self._written = Remembered()
        self._spent: dict[str, list[float]] = {}

    @functools.cached_property
    def _writer(self) -> store.Writer:
        return store.Writer(os.path.join(self.plan.folder, self.journal.name))

    def take(self, call: Call, part: str, array: Any, numbers: Numbers, role: str) -> Any:
        writer, key, owner, checksum = self._writer, call.key_of(part), numbers.owner, 0
        if arrays.is_numpy(array):  # it may have been changed in place
            owner, checksum = array, zlib.crc32(array.ravel().view("u1"))
        offset, known_checksum = self._written.get(owner) or (0, None)
        is_new = known_checksum != checksum
        if self.work >= MOST_VALUES or writer.size + is_new * numbers.data.nbytes > self.plan.limit:
            writer.add_key(key, store.STOPPED)
            self.journal.stop(call)
        if is_new:
            self._written.set(owner, (offset := writer.add_array(numbers), checksum))
        writer.add_key(key, offset)
        self.journal.visit(call)
        self.journal.count(call, numbers)
        return array

    def runs_eagerly(self, call: Call) -> bool:
        """Each line has a share of eager work. Within a call in focus, each has a new share."""
        if call.key in self.plan.focus:
            call.spending = {}, [0.0, 0.0], self.work, time.monotonic()
            return True
        outer = (each.spending[0] for each in call.with_callers() if each.spending)
        accounts = next(outer, self._spent)
        account = accounts.setdefault(call.share, [0.0, 0.0])
        has_room = not account[0] or self._writer.size < _EAGER_PART * self.plan.limit
        if account[0] < EAGER_VALUES and account[1] < EAGER_SECONDS and has_room:
            call.spending = accounts, account, self.work, time.monotonic()
            return True
        self._writer.add_key(call.key, store.LEFT_COMPILED)
        tally(self.summary.left_compiled, call)
        return False

    def finish(self, call: Call) -> None:
        if not call.spending:
            return
        _, account, work, start = call.spending
        seconds = time.monotonic() - start
        account[1] += seconds if account[0] else 0  # the first time, each operation is compiled
        account[0] += self.work - work
        if call.key in self.plan.focus:  # its callers are to run as they did without the focus
            for each in (x for x in call.with_callers() if x.spending):
                accounts, own, before, began = each.spending
                each.spending = accounts, own, before + self.work - work, began + seconds
