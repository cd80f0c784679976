"""Runs the user's command before and after the move, and compares what it prints."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlock._util.console import say, short
from jaxlock.compare import known, passes, releases
from jaxlock.compare.passes import CompareOptions
from jaxlock.compare.report import CompareReport
from jaxlock.compare.runs import Side
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.migrate.learning.installed import Installed
from jaxlock.migrate.report import Checked
from jaxlock.project import check_failure
from jaxlock.project.store.state import Project
from jaxlock.registry.sources import Sources
from jaxlock.trial import comparison, outcome
from jaxlock.trial.comparison import Baseline, Comparison
from jaxlock.trial.outcome import Outcome
from jaxlock.trial.result import Run
from jaxlock.trial.runner import Trials

_SHOWN = 3


@dataclass(frozen=True)
class Check:
    """Every run is on the CPU, with all the locked extras and groups."""

    trials: Trials
    tolerance: float
    ignore: Sequence[str]
    sources: Sources
    line: str
    """The new one."""
    accepts: bool
    """Whether the user accepts an output that differs."""

    def before(self, old: Project) -> Baseline:
        """Run the old side twice, which shows what is noise."""

        def again(_: int) -> Run:
            with self._installed(old) as env:
                return self._passing(env, old)

        with self._installed(old) as env:
            first = [self._passing(env, old), self._passing(env, old, "again, to see what varies")]
        return Baseline(again, first, self.tolerance, self.ignore)

    def run(self, env: Environment, new: Project, contents: Mapping[Path, bytes]) -> Outcome:
        """Run the new side, with these files in place of the repository's."""
        self._require_pytest(new)
        say(f"Running the check on line {new.state.terms.line}")
        return outcome.of_command(self.trials.run(env, new.state.variables, contents))

    def judge(
        self, baseline: Baseline, old: Project, run: Run, side: Side, kept: Mapping[str, str]
    ) -> tuple[Checked, CompareReport | None]:
        """Judge the last run of the new side. If its output differs, find where the values part.

        `kept` has the options that restore old behaviour, as variables, whether the lock sets them
        or the files do.
        """
        lines = old.state.terms.line, self.line
        if run.status:
            first, *rest = _failure(run, self.line)
            return Checked(False, 0, [f"On line {first}", *rest]), None
        if problem := comparison.too_long(run):
            return Checked(False, 0, [f"On line {self.line} {problem}."], self.accepts), None
        found = baseline.compare(run)
        compared, why_not = None, list[str]()
        if found.differences and not found.unseeded:
            compared, why_not = releases.attempted(lambda: self._compared(old, side, kept))
        problems = self._problems(found, *lines)
        messages = problems or [f"Its numbers agree: {found.numbers} compared."]
        noise = filter(None, [None if found.unseeded else comparison.left_out(found)])
        messages, accepted = [*messages, *noise, *why_not], self.accepts and bool(problems)
        return Checked(not problems, found.numbers, messages, accepted), compared

    def _compared(self, old: Project, new: Side, kept: Mapping[str, str]) -> CompareReport:
        say("The output differs. Looking for the line at which the values part")
        options = CompareOptions(self.tolerance, ignore=self.ignore)
        with self._installed(old) as env:
            report = passes.compare_sides(self.trials, Side(env, old.state.variables), new, options)
            versions = env.versions(), new.env.versions()
        return known.with_known_causes(report, *versions, {**new.variables, **kept})

    def _problems(self, found: Comparison, old: str, new: str) -> list[str]:
        messages, count = [], sum(1 for each in found.differences if each.number)
        if count:
            total = max(count, found.numbers)
            messages.append(f"{count} of {total} numbers differ by over {self.tolerance:g}.")
        if lines := len(found.differences) - count:
            messages.append(f"The words differ in {lines} {'line' if lines == 1 else 'lines'}.")
        for one, other in [*dict.fromkeys(each[:2] for each in found.differences)][:_SHOWN]:
            messages += f"{old:>7}: {short(one)}", f"{new:>7}: {short(other)}"
        if line := found.unseeded:
            messages.append(
                f"Two runs on line {old} differ too, in `{short(line)}`. Seed it, to compare lines."
            )
        elif not (messages or found.numbers):
            messages.append(
                "It printed no number to compare. Have it print its loss or its results."
            )
        return messages

    @contextlib.contextmanager
    def _installed(self, project: Project) -> Iterator[Environment]:
        self._require_pytest(project)
        with Installed(project, self.sources) as installed:
            yield installed.env

    def _require_pytest(self, project: Project) -> None:
        versions = project.record("cpu", project.state.sets).first.versions
        if self.trials.command.runs_pytest and "pytest" not in versions:
            raise UsageError("the project has no pytest", "Run `jaxlock add --group test pytest`.")

    def _passing(self, env: Environment, old: Project, why: str = "") -> Run:
        say(f"Running the check on line {old.state.terms.line} {why}".rstrip())
        if (run := self.trials.run(env, old.state.variables)).status:
            problem = "\n  ".join(_failure(run, old.state.terms.line))
            tip = "Make it pass with `jaxlock run`, or leave --check out."
            raise JaxlockError(f"the check must pass before the move, but on line {problem}", tip)
        if too_long := comparison.too_long(run):
            raise JaxlockError(too_long, "Have it print only its results.")
        return run


def _failure(run: Run, line: str) -> Iterator[str]:
    yield f"{line} {check_failure.rejection(run)}"
    yield from (way for finding in run.failure.errors for way in finding.without_ways("line").ways)
    yield from (f"| {short(each)}" for each in run.last_lines(8))
