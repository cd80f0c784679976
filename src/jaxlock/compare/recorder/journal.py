"""Keeps the summary of one process, and writes it for jaxlock to read."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import math
import os
import re
import sys
import threading
import time
from typing import Any

import numpy as np

from . import arrays, names
from .arrays import Numbers
from .distance import Mismatch
from .plan import Plan, Summary
from .stack import Call

#: Launchers tell the processes of one job apart by one of these.
_RANKS = ("SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "RANK", "PYTEST_XDIST_WORKER")
_POOLS = ("multiprocessing.pool", "concurrent.futures.process")
_MOST_DIFFERENCES = 500
_exit = os._exit


class Journal:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.summary = plan, Summary()
        self.visits: dict[str, int] = {}
        self._found: dict[object, tuple[dict[str, Any], int]] = {}

    @functools.cached_property
    def name(self) -> str:
        """The name of this process's folder, which its counterpart in another run has too."""
        multiprocessing = sys.modules.get("multiprocessing")
        worker = multiprocessing.current_process().name if multiprocessing else "MainProcess"
        parts = [os.path.basename(sys.argv[0]), worker, *map(os.environ.get, _RANKS)]
        stem = re.sub(r"\W", "_", "-".join(filter(None, parts)))[-100:]
        for number in itertools.count(1):
            with contextlib.suppress(FileExistsError):
                os.mkdir(os.path.join(self.plan.folder, f"{stem}-{number}"))
                break
        self.summary.started = time.time()
        self._write(f"{stem}-{number}")
        return f"{stem}-{number}"

    @functools.cached_property
    def is_in_a_pool(self) -> bool:
        multiprocessing = sys.modules.get("multiprocessing")
        target = multiprocessing and getattr(multiprocessing.current_process(), "_target", None)
        if getattr(target, "__module__", "") in _POOLS:
            self.summary.is_in_a_pool = self.summary.ended = True  # its pool will kill it
            self.save()
        return self.summary.is_in_a_pool

    def save(self) -> None:
        self._write(self.name)

    def _write(self, name: str) -> None:
        path = os.path.join(self.plan.folder, name, "summary.json")
        own = f"{path}.{threading.get_ident()}"
        with open(own, "w", encoding="utf-8") as file:
            file.write(json.dumps(vars(self.summary)))
        os.replace(own, path)

    def close(self) -> None:
        if self.summary.started:
            self.summary.ended = True
            self.save()

    def stop(self, call: Call) -> None:
        """End the process at a limit. The program's own clean-up could take any time."""
        self.summary.stopped = call.place
        self.save()
        self.close()
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        _exit(0)

    def visit(self, call: Call) -> int:
        """Return which evaluation of its expression a call is, among those that had values."""
        if not call.visit:
            if call.step and call.parent:
                call.visit = self.visit(call.parent)
            else:
                call.visit = self.visits[call.site[0]] = self.visits.get(call.site[0], 0) + 1
                if not call.is_within_library:
                    name = f"{call.place}#{call.site[0].rpartition('#')[2]}"
                    self.summary.turns[name] = self.summary.turns.get(name, 0) + 1
        return call.visit

    def count(self, call: Call, numbers: Numbers) -> None:
        self.summary.values += 1
        self.summary.elements += numbers.data.size
        tally(self.summary.places, call)

    def add(
        self, call: Call, part: str, kind: str, old: Numbers, new: Numbers, found: Mismatch | None
    ) -> None:
        """Note a difference, or that an expression differs again in a way that is already noted."""
        for each in call.with_callers():
            each.differs = True
        visit, sameness = self.visit(call), (call.site[0], kind)
        if sameness in self._found:
            difference, last = self._found[sameness]
            difference["times"] += visit != last
            self._found[sameness] = difference, visit
        elif len(self._found) < _MOST_DIFFERENCES:
            difference = self.described(call, part, kind, old, new, found)
            self._found[sameness] = difference, visit
            self.summary.differences.append(difference)
            self.save()

    def described(
        self, call: Call, part: str, kind: str, old: Numbers, new: Numbers, found: Mismatch | None
    ) -> dict[str, Any]:
        """Return the fields of a `Difference`. There is no mismatch if only the types differ."""
        _, file, line, source, _ = call.site
        callers = [*call.with_callers()]
        public = [names.public_name(x.callee, x.site[3]) if x.callee else "" for x in callers]
        own = [name for name, each in zip(public, callers) if each.site is call.site]
        places = dict.fromkeys(each.place for each in callers)
        package = names.package_of(call.callee) if call.callee else "jax"
        fields: dict[str, Any] = {
            "key": call.key,
            "file": file,
            "line": line,
            "visit": self.visit(call),
            "call": next(filter(None, reversed(own)), source),
            "kind": kind,
            "source": source,
            "part": part,
            "names": [*dict.fromkeys(filter(None, public))],
            "package": package if call.package is None else call.package,
            "size": int(new.data.size),
            "times": 1,
            "called_from": [*places][1:],
            "arguments": [_typed(each) for each in arrays.all_numbers(call.arguments)][:8],
            "old": _typed(old),
            "new": _typed(new),
        }
        if found:
            index = np.unravel_index(found.position, new.data.shape)
            pair = old.data[index], new.data[index]
            for side, element in zip(("old", "new"), pair):
                fields[side]["element"] = str(element)
            fields.update(index=[*map(int, index)], differing=found.count)
            fields["distance"] = _relative(*map(complex, pair))
            if new.batches:
                fields["detail"] = "Its position starts with the axes that vmap or pmap maps over."
        return fields


def tally(counts: dict[str, int], call: Call) -> None:
    counts[call.place] = counts.get(call.place, 0) + 1


def _typed(numbers: Numbers) -> dict[str, Any]:
    return {"dtype": numbers.data.dtype.name, "shape": numbers.shape}


def _relative(old: complex, new: complex) -> float | None:
    error = abs(old - new)
    return error / max(abs(old), abs(new)) if 0 < error < math.inf else None
