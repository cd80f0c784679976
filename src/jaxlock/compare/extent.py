"""Says how much of a program a comparison covered, and what it left out."""

from collections.abc import Container, Iterable, Iterator

from jaxlock._util.console import size
from jaxlock.compare.recorder.plan import MOST_VALUES
from jaxlock.compare.report import CompareReport
from jaxlock.compare.runs import Observed

_NAMED = 3
#: With fewer of the old side's values than this, the two sides did not run the same program.
_LEAST_MATCHED = 0.5


def describe_both(report: CompareReport, old: Observed, new: Observed) -> None:
    """Fill in a report from a recording and the run that was compared with it."""
    _count(report, new)
    report.complete = old.reached_its_end and new.reached_its_end and not new.failed
    report.not_compared += _stops(old, new)
    not_eager = [*dict.fromkeys([*_not_eager(old), *_not_eager(new)])]
    recorded, compared = old.counts("places"), new.counts("places")
    if report.complete and new.values < _LEAST_MATCHED * old.values:
        report.complete = False
        report.not_compared.append(
            f"Only {new.values:,} of the old side's {old.values:,} arrays have a counterpart."
        )
    if report.complete and not not_eager and (path := next(_other_paths(old, new), None)):
        report.complete = False
        report.not_compared.append(path)
    unmatched = new.counts("unmatched")
    old_only = [x for x, count in recorded.items() if count > compared[x] and x not in unmatched]
    if report.complete and old_only:
        report.not_compared.append(f"Values at {_some(old_only)} that only the old side computed.")
    if new_only := [x for x in unmatched if x not in recorded]:
        report.not_compared.append(f"Values at {_some(new_only)} that only the new side computed.")
    if partly := [x for x in unmatched if x in recorded]:
        report.not_compared.append(
            f"Some arrays at {_some(partly)} have no counterpart, as when a library arranges its "
            "state in another way."
        )
    report.not_compared += _only_traced(new, {*recorded, *compared, *unmatched})
    if skipped := new.counts("left_compiled"):
        report.not_compared.append(
            f"To save time, {skipped.total():,} later calls or turns of a loop at {_some(skipped)} "
            "ran compiled. Their results were compared, and not the values inside them."
        )
    report.not_compared += not_eager
    if any(each.is_in_a_pool for each in new.summaries):
        report.not_compared.append("The values in the workers of a pool of processes.")
    if not report.differences:
        report.not_compared.append(
            "Values that stay inside an installed library, printed words, and written files."
        )
    if cancelled := new.counts("cancelled"):
        report.notes.append(
            f"At {_some(cancelled)}, terms cancel or amplify errors, so some results differ by "
            "more than the tolerance. They differ by no more than rounding explains."
        )


def describe_compiled(report: CompareReport, checked: Observed) -> None:
    _count(report, checked)
    unchecked = [*_not_eager(checked)]
    if impure := checked.counts("impure"):
        why = "since the program has mutable arrays or callbacks, which must not run twice"
        unchecked.append(f"The calls at {_some(impure)}, {why}.")
    report.complete = checked.reached_its_end and not unchecked
    report.not_compared += [*_stops(checked, checked), *unchecked]
    report.not_compared += _only_traced(checked, checked.counts("places"))
    if unmatched := checked.counts("unmatched"):
        report.not_compared.append(f"Some results at {_some(unmatched)} could not be read.")
    if cancelled := checked.counts("cancelled"):
        report.not_compared.append(
            f"Some results at {_some(cancelled)} differ, but rounding moves them as far, so a "
            "fault of that size cannot be told from it."
        )


def _count(report: CompareReport, compared: Observed) -> None:
    report.values, report.lines = compared.values, len(compared.counts("places"))
    report.elements = sum(each.elements for each in compared.summaries)


def _stops(old: Observed, new: Observed) -> Iterator[str]:
    if old.stopped and (old.values >= MOST_VALUES / 2 or not old.plan.limit):
        yield (
            f"Everything after {old.stopped}, where the run reached the limit of {MOST_VALUES:,} "
            "values. Give the program fewer steps."
        )
    elif old.stopped:
        yield (
            f"Everything after {old.stopped}, where the recording reached its share of the limit, "
            f"{size(old.plan.limit)}. Raise --limit, or give the program fewer steps."
        )
    elif new.stopped:
        yield f"Everything after {new.stopped}, where the new side could not follow the old one."
    for each in (old, new):
        if each.run.timed_out or not all(x.ended for x in each.summaries):
            how = "ran out of time; raise --timeout" if each.run.timed_out else "was killed"
            yield f"The end of the program: on jax {each.run.jax}, a process {how}."
            break


def _other_paths(old: Observed, new: Observed) -> Iterator[str]:
    before, after = old.counts("turns"), new.counts("turns")
    for name in (each for each in before if after[each] not in (0, before[each])):
        yield (
            f"The program takes another path: {name.rpartition('#')[0]} ran {before[name]:,} "
            f"times on the old side, and {after[name]:,} on the new."
        )


def _only_traced(observed: Observed, seen: Container[str]) -> Iterator[str]:
    if traced := [each for each in observed.counts("traced") if each not in seen]:
        yield f"The values at {_some(traced)}, which JAX only traced in order to compile them."


def _not_eager(observed: Observed) -> Iterator[str]:
    for summary in observed.summaries:
        for place, error in summary.not_eager.items():
            yield f"The inside of {observed.place(place)}, which runs only when compiled: {error}"


def _some(places: Iterable[str]) -> str:
    every = [*places]
    more = f" and {len(every) - _NAMED} more lines" if len(every) > _NAMED else ""
    return ", ".join(every[:_NAMED]) + more
