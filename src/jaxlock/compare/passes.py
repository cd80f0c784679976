"""Decides which runs a comparison needs, and what their results mean.

The program first runs on both sides as it is, which shows whether its results differ. Then it runs
eagerly on both, and the new side is given each of the old side's values. So every call is judged
from the same inputs, and each difference has a cause of its own. If the results differ and no call
does, rounding has grown.
"""

import importlib.util
import itertools
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxlock._util import cache, files
from jaxlock._util.console import printable, say, short
from jaxlock.compare import extent, known
from jaxlock.compare.recorder.plan import GROSS, Plan
from jaxlock.compare.report import CompareReport, Difference, Value
from jaxlock.compare.runs import Observed, Side, observe
from jaxlock.errors import JaxlockError
from jaxlock.trial import comparison
from jaxlock.trial.result import Run
from jaxlock.trial.runner import Trials

#: The first recording may take this part of the limit, and the eager one takes the rest.
_PLAIN_PART = 0.4
#: A recording leaves this part of the disk's free space unused.
_SPARED = 0.2
#: Each eager round looks inside the calls that the round before ran compiled and found to differ.
_ROUNDS = 3
_MOST_VERIFIED = 8
_CHANCE = {"random_draws", "initial_weights"}
#: How a program fails when it has checked its own numbers.
_VERDICTS = ("AssertionError", "Exit status")


@dataclass(frozen=True)
class CompareOptions:
    tolerance: float = 1e-4
    limit: int = 20 * 10**9
    """The most bytes of values to keep on disk."""
    ignore: Sequence[str] = ()
    """Patterns of the lines of output that are not compared."""


def compare_sides(trials: Trials, old: Side, new: Side, options: CompareOptions) -> CompareReport:
    """Raises a JaxlockError if the command fails on the old side, or computes nothing with JAX."""
    with cache.scratch_dir() as scratch:
        scratch.chmod(0o700)  # the values are the user's data
        report = _Comparison(trials, old, new, options, scratch.resolve()).run()
    return known.with_known_causes(report, old.env.versions(), new.env.versions(), new.variables)


def compare_compiled(trials: Trials, side: Side, options: CompareOptions) -> CompareReport:
    """Compare each compiled call with its eager result."""
    say(f"Running on jax {side.jax}, with each compiled call also run eagerly")
    with cache.scratch_dir() as scratch:
        plan = Plan("compiled", str(scratch.resolve() / "run"), options.tolerance, inside=True)
        checked = observe(trials, side, plan)
    report = CompareReport(side.jax, side.jax, checked.differences)
    extent.describe_compiled(report, checked)
    if checked.failed and not checked.run.timed_out:
        if not report.differences:
            raise _failure(checked.run)
        report.complete = False
        report.notes.append(f"The command then fails: {short(str(checked.run.failure))}")
    if not checked.values and report.complete:
        raise JaxlockError(
            "the command made no compiled call from a Python file, so there is nothing to compare",
            "Give a script that calls a function under jit, pmap or one of lax's loops.",
        )
    return known.with_known_causes(report, side.env.versions(), side.env.versions(), side.variables)


def _is_at(difference: Difference, other: Difference) -> bool:
    """Whether a difference is at another's line, or within a call that this line makes."""
    places = f"{difference.file}:{difference.line}", *difference.called_from
    return f"{other.file}:{other.line}" in places


def _failure(run: Run) -> JaxlockError:
    lines = "".join(f"\n  | {short(printable(each))}" for each in run.last_lines(8))
    tip = "Raise --timeout." if run.timed_out else "Make it run there first."
    return JaxlockError(
        f"the command fails on jax {run.jax}: {short(str(run.failure))}{lines}", tip
    )


class _Comparison:
    def __init__(
        self, trials: Trials, old: Side, new: Side, options: CompareOptions, scratch: Path
    ) -> None:
        self.trials, self.old, self.new, self.options = trials, old, new, options
        self.folders = (str(scratch / str(number)) for number in itertools.count())
        self.limit = min(options.limit, int((1 - _SPARED) * shutil.disk_usage(scratch).free))
        self.report = CompareReport(old.jax, new.jax)
        self.repeats: list[Observed] = []

    def record(self, how: str, **plan: Any) -> Observed:
        say(f"Running on jax {self.old.jax}, {how}")
        chosen = Plan("record", next(self.folders), self.options.tolerance, **plan)
        return observe(self.trials, self.old, chosen)

    def follow(self, side: Side, recorded: Observed, how: str, **plan: Any) -> Observed:
        say(f"Running on jax {side.jax}, {how}")
        root = os.path.realpath(self.trials.command.root)
        originals = {
            Path(os.path.relpath(path.resolve(), root)).as_posix(): importlib.util.decode_source(
                path.read_bytes()
            )
            for path in side.contents
            if path.suffix == ".py" and path.exists()
        }
        chosen = replace(
            recorded.plan,
            task="compare",
            folder=next(self.folders),
            recording=recorded.plan.folder,
            originals=originals,
            **plan,
        )
        return observe(self.trials, side, chosen)

    def run(self) -> CompareReport:
        report = self.report
        plain = self.record("as it is", limit=int(_PLAIN_PART * self.limit))
        self.require_usable(plain)
        free = self.follow(self.new, plain, "as it is")
        printed, is_grown = self.results(plain, free)
        varying = self.unseeded(plain) if printed or is_grown else None
        if varying and all(_is_at(each, varying) for each in free.differences[:1]):
            return replace(report, differences=[varying], complete=False)
        recorded, fed = self.inside(plain, free, bool(printed or is_grown))
        report.differences = [*fed.differences, *recorded.differences]
        if not report.differences and any(each.is_abrupt for each in free.summaries[:1]):
            # No rounding can have grown, so the eager runs must have hidden the cause.
            excused = fed.counts("cancelled")
            report.differences = [
                x for x in free.differences[:1] if f"{x.file}:{x.line}" not in excused
            ]
        if varying := varying or (self.unseeded(plain) if report.differences else None):
            # What differs before the program starts to vary has a cause of its own.
            seeded = [*itertools.takewhile(lambda x: not _is_at(x, varying), report.differences)]
            kept = seeded if len(seeded) < len(report.differences) else []
            return replace(report, differences=[*kept, varying], complete=False)
        if not report.differences and (printed or is_grown):
            report.differences.append(self.without_a_cause(recorded, fed, free, printed))
        elif not report.differences and (drifted := next(iter(free.differences), None)):
            report.notes.append(
                f"Left to itself, the new side drifts beyond the tolerance from {drifted.file}:"
                f"{drifted.line} on, as rounding can cause. The program's results still agree."
            )
        extent.describe_both(report, recorded, fed)
        self.add_failures(plain, free, recorded, fed)
        kinds = {each.kind for each in report.differences}
        is_all_seen = report.complete and not any(each.suspects for each in fed.summaries)
        report.same_mathematics = is_all_seen and bool(kinds) and kinds <= _CHANCE
        return report

    def require_usable(self, plain: Observed) -> None:
        """A program that checks its own numbers may fail for the very difference that we seek."""
        run = plain.run
        has_ended = plain.values and run.status > 0 and not run.timed_out
        if plain.failed and not (has_ended and run.failure.kind.startswith(_VERDICTS)):
            raise _failure(run)
        if not (plain.values or plain.stopped):
            raise JaxlockError(
                "the command computed no array with JAX in a Python file, so there is nothing "
                "to compare",
                "Give a script or a module of your own. Notebooks and standard input are not read.",
            )

    def results(self, plain: Observed, free: Observed) -> tuple[Difference | None, bool]:
        """Return the first printed number that differs, and whether the last values do."""
        tolerance, ignore = self.options.tolerance, self.options.ignore
        printed, has_result = None, False
        if problem := comparison.too_long(plain.run) or comparison.too_long(free.run):
            self.report.not_compared.append(f"The output, since {problem}.")
        elif not free.failed:

            def again(_: int) -> Run:
                return self.repeat(plain).run

            found = comparison.Baseline(again, [plain.run] * 2, tolerance, ignore).compare(free.run)
            if any(each.number for each in found.differences):
                first = [plain.run, (self.repeats or [self.repeat(plain)])[0].run]
                found = comparison.Baseline(again, first, tolerance, ignore).compare(free.run)
            has_result = found.has_result
            if wrong := next((each for each in found.differences if each.number), None):
                sides = (Value("", (), short(each)) for each in (wrong.old, wrong.new))
                printed = Difference("", 0, 0, "", "output", old=next(sides), new=next(sides))
        last = max((each.last_distance for each in free.summaries), default=0)
        return printed, not free.failed and last > tolerance * (GROSS if has_result else 1)

    def repeat(self, plain: Observed) -> Observed:
        self.repeats.append(self.follow(self.old, plain, "again, to see what varies by itself"))
        return self.repeats[-1]

    def unseeded(self, plain: Observed) -> Difference | None:
        """Return the first value that differs between two runs of the old side, if one does."""
        again = self.repeats[0] if self.repeats else self.repeat(plain)
        if not (differences := again.differences):
            return None
        first, detail = differences[0], differences[0].detail
        if first.kind == "input":
            detail = "The data that this call is given comes from NumPy or Python, and varies."
        elif next(x for x in again.summaries if x.differences).first_rounding != (
            f"{first.file}:{first.line}"
        ):
            detail = "It grew from rounding that varies, as the order of a sum may on a GPU."
        return replace(first, kind="unseeded", detail=detail)

    def inside(
        self, plain: Observed, free: Observed, results_differ: bool
    ) -> tuple[Observed, Observed]:
        """Run both sides eagerly, with the new one going on from the old one's values."""
        # Eager code cannot show a compiler's fault, so check the compiled calls that differed.
        differing = [key for each in free.summaries for key, *_ in each.suspects.values()]
        differing += (
            x["key"] for each in free.summaries for x in each.differences if results_differ
        )
        verify, focus = [*dict.fromkeys(differing)][:_MOST_VERIFIED], list[int]()
        limit, how, searched = self.limit - plain.size, "eagerly, to see every value", set[str]()
        for remaining in reversed(range(_ROUNDS)):
            recorded = self.record(
                how, limit=limit, inside=True, verify=verify + focus, focus=focus
            )
            fed = self.follow(self.new, recorded, "with the old side's values", feed=True)
            suspects = [x for each in fed.summaries for x in each.suspects.items()]
            more = [key for place, keys in suspects if place not in searched for key in keys]
            if not (remaining and more):
                break
            searched.update(place for place, _ in suspects)
            focus, how = [*focus, *more], "eagerly, to see inside the later calls that differ"
            files.remove(Path(recorded.plan.folder))
        return recorded, fed

    def without_a_cause(
        self, recorded: Observed, fed: Observed, free: Observed, printed: Difference | None
    ) -> Difference:
        """Return the difference of a program whose results differ, though each call agrees."""
        origin = next((x.first_rounding for x in free.summaries if x.first_rounding), "")
        if not origin and printed:
            detail = "Every array of JAX's is equal, so the cause is in NumPy or in other code."
            return replace(printed, detail=detail)
        how = "eagerly and by itself, to see where rounding grows"
        eager = self.follow(self.new, recorded, how, verify=[])
        detail = "From the same inputs, every call agrees within the tolerance or its rounding."
        if not (first := eager.grown or free.grown or next(iter(free.differences), None)):
            assert printed
            detail = f"Every array of JAX's agrees. Their last digits differ from {origin} on."
            return replace(printed, detail=detail)
        if not eager.grown and (fed.failed or not fed.reached_its_end):
            detail = "The eager runs ended early, so this may also be rounding that grew."
            return replace(first, detail=detail)
        if eager.grown:
            origin = next(x.first_rounding for x in eager.summaries if x.first_rounding)
        elif eager.reached_its_end:
            detail += " The errors grow only in compiled code."
        detail += f" The last digits first differ at {free.place(origin)}."
        return replace(first, kind="rounding", times=1, detail=detail)

    def add_failures(
        self, plain: Observed, free: Observed, recorded: Observed, fed: Observed
    ) -> None:
        report = self.report
        if plain.failed and not report.differences:
            raise _failure(plain.run)
        if plain.failed:
            failure = short(str(plain.run.failure))
            report.notes.append(f"The command fails on jax {self.old.jax}: {failure}")
        elif free.failed:
            report.differences.append(self.error(free))
            report.complete = False
        elif broken := next((x for x in (recorded, fed) if x.failed and not x.run.timed_out), None):
            report.complete = False
            report.not_compared.append(
                f"The end of the program, which fails on jax {broken.run.jax} when it runs "
                f"eagerly: {short(str(broken.run.failure))}"
            )
        if recorded.reached_its_end and plain.stopped:
            report.complete = False
            report.not_compared.append(
                f"The compiled program after {plain.stopped}, where a limit was reached. "
                "Raise --limit, or give the program fewer steps."
            )

    def error(self, free: Observed) -> Difference:
        failure, root = free.run.failure, self.trials.command.root
        file, _, line = failure.place.rpartition(":")
        if file and Path(file).is_relative_to(root):
            file = Path(file).relative_to(root).as_posix()
        return Difference(file, int(line) if file else 0, 0, "", "error", detail=str(failure))
