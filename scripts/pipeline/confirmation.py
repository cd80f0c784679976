"""Runs the whole smoke suite on the ends of a line's ranges, several libraries at a time."""

import itertools
from collections.abc import Mapping, Sequence

from jaxlock._util.console import say
from jaxlock.compatibility import Confirmation, Failure
from jaxlock.errors import JaxlockError
from jaxlock.resolve.messages import Conflict
from scripts.pipeline import edge_search
from scripts.pipeline.envs import Hold
from scripts.pipeline.library_range import BELOW_JAX, SIDES, LibraryRange, Side, limits
from scripts.pipeline.workbench import Candidate, Selection, Workbench


def confirm_ends(
    bench: Workbench,
    ranges: Mapping[str, LibraryRange],
    holds: Sequence[Hold],
    suite: str,
    earlier: Sequence[Confirmation] = (),
) -> tuple[Confirmation, ...]:
    """Move the ends inwards until each has passed the whole suite, and return the runs that did.

    The libraries' oldest releases share one environment, and their newest another. NumPy and SciPy
    have two of their own: beside libraries of their own age, their ends would pass where they fail
    with the line's, and the reverse. A release that fails only beside another end waits for a
    further environment.
    """
    done = [each for each in earlier if each.suite == suite]

    def is_confirmed(each: LibraryRange, side: Side) -> bool:
        end = each.end(side)
        return end == each.locked or any(run.changes.get(each.package) == end for run in done)

    below = [each for each in ranges.values() if each.package in BELOW_JAX]
    above = [each for each in ranges.values() if each.package not in BELOW_JAX]
    for tier, side in itertools.product((below, above), SIDES):
        for each in (each for each in tier if not is_confirmed(each, side)):
            # Among the others its bounds on them are ignored, so it must resolve alone as well.
            bench.limits = limits(holds, ranges)
            each.retreat(side, [])
        while group := [each for each in tier if not is_confirmed(each, side)]:
            while group:
                bench.limits = limits(holds, ranges)
                outcome = _run_suite(bench, _ends(group, side))
                if not isinstance(outcome, Failure):
                    done.append(Confirmation(suite, outcome))
                    break
                group = _after_failure(bench, group, side, outcome)
    ends = {(each.package, each.end(side)) for each in ranges.values() for side in SIDES}
    return tuple(run for run in done if ends & run.changes.items())


def _ends(group: Sequence[LibraryRange], side: Side) -> dict[str, Candidate]:
    return {each.package: each.known[each.end(side)] for each in group}


def _run_suite(bench: Workbench, ends: Mapping[str, Candidate]) -> dict[str, str] | Failure:
    """Return the changes to the line with which the suite passed, or else the first failure."""
    try:
        changes = bench.resolve(ends)
    except Conflict:
        return Failure("install", "")
    failure = bench.run_suite(changes)
    named = ", ".join(f"{package} {end.version}" for package, end in ends.items())
    result = f"{failure.check}: {failure.error}" if failure else "passes"
    say(f"  The whole suite with {named}: {result}")
    return failure or changes


def _after_failure(
    bench: Workbench, group: list[LibraryRange], side: Side, failure: Failure
) -> list[LibraryRange]:
    """Find the library at fault, and return the group with its end moved inwards, or without it."""
    tests = [] if failure.check == "install" else [Selection(failure.check)]
    if tests and not bench.trial_together(_ends(group, side), tests):
        # The test fails only after others of its stage.
        tests = [Selection(failure.check.partition("/")[0])]
    if own := next(filter(None, (bench.run(each, {}).failure for each in tests)), None):
        raise JaxlockError(
            f"{bench.record.title} itself fails {own.check}, so no range can be confirmed:\n"
            f"{own.error}",
            f"Repair the line first, with `pixi run curate {bench.record.line}`.",
        )
    names = [each.package for each in group]

    def passes_up_to(package: str) -> bool:
        return not bench.trial_together(_ends(group[: names.index(package) + 1], side), tests)

    culprit = group[edge_search.run_length(names[:-1], passes_up_to)]
    if culprit.retreat(side, tests) and culprit.end(side) != culprit.locked:
        return group
    return [each for each in group if each is not culprit]
