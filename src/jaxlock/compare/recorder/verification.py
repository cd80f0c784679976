"""Runs one call both eagerly and compiled, and notes where the results differ beyond rounding."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import arrays, distance, rounding
from .journal import tally
from .stack import Call, changed, state


def is_due(call: Call) -> bool:
    return not state.is_verifying and bool(call.site[0]) and bool(state.observer.verifies(call))


def verified(
    call: Call, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """Return the function's result. It runs eagerly or compiled, as the thread's state says."""
    observer, call.was_eager = state.observer, False
    with changed(is_verifying=True):
        eager = function(*args, **kwargs)
    if not call.was_eager or (call.differs and not observer.keeps_compiled):
        return eager  # it compiled nothing, or it went on with another release's values
    journal = observer.journal
    if not journal.summary.started:
        journal.save()
    if observer.has_effects:
        tally(journal.summary.impure, call)
        return eager
    with changed(is_compiling=True, is_abstract=True):
        compiled = function(*args, **kwargs)
    tolerance, results = observer.plan.tolerance, arrays.leaves(compiled)
    journal.visit(call)
    suspects = {}
    for part, array in arrays.leaves(eager).items():
        old, new = arrays.numbers(array), arrays.numbers(results.get(part))
        if not (old and new and old.data.shape == new.data.shape):
            tally(journal.summary.unmatched, call)
            continue
        if observer.keeps_compiled:
            journal.count(call, new)
        gap = rounding.gap_of(call, old.data)
        found = distance.mismatch(old.data, new.data, tolerance, gap)
        if found and not (tolerance and rounding.is_noise(old.data, found, gap, eager)):
            suspects[part] = old, new, found, gap
    for coarse in (
        rounding.coarse_results(call, function, args, kwargs) if tolerance and suspects else ()
    ):
        for part, (old, _, found, gap) in [*suspects.items()]:
            if rounding.is_as_far(old.data, coarse.get(part), found, tolerance, gap):
                tally(journal.summary.cancelled, call)
                del suspects[part]
        if not suspects:
            break
    for part, (old, new, found, _) in suspects.items():
        journal.add(call, part, "compiled", old, new, found)
    return compiled if observer.keeps_compiled else eager
