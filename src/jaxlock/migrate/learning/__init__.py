"""Runs a trial on the new line, and repairs what it fails on until it passes or needs a person."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxlock._util.console import say, short
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError
from jaxlock.migrate.dependencies import Dependencies
from jaxlock.migrate.learning.installed import Installed
from jaxlock.migrate.learning.own_code import OwnCode
from jaxlock.migrate.patching import Patches
from jaxlock.migrate.repair import Repair
from jaxlock.migrate.report import Failed
from jaxlock.project.store.state import Project
from jaxlock.trial.outcome import Outcome
from jaxlock.trial.result import Run

#: The most repairs that one migration tries. Each costs a run.
MOST_TRIED = 80

Trial = Callable[[Environment, Project, Mapping[Path, bytes]], Outcome]


class _Error(NamedTuple):
    """What tells one failure from another, whichever lines were edited and releases moved."""

    text: str
    place: tuple[str, int] | None
    """The last line of the user's own that ran."""
    library_file: str | None


class _Candidate(NamedTuple):
    repair: Repair
    is_edit: bool = False
    """Whether it edits the line that failed, and so may be the cause of a new failure there."""
    package: str | None = None
    """The dependency that must work afterwards."""


class Learning(contextlib.ExitStack):
    """Keeps the new lock, installed, in step with the repairs."""

    def __init__(
        self,
        own: OwnCode,
        dependencies: Dependencies,
        patches: Patches,
        old: Project,
        stores_variables: bool,
    ) -> None:
        super().__init__()
        self.own, self.dependencies, self.patches, self.old = own, dependencies, patches, old
        self.stores_variables, self.repairs = stores_variables, own.report.repairs
        self.sources, self._tried = patches.sources, 0
        self._cured: set[_Error] = set()
        self._hopeless: set[_Error] = set()
        self._refused: set[tuple[str, str | None]] = set()
        """The repairs that did not cure an error, which many modules or tests may share."""
        self.new = self._locked()
        self._installed = self.enter_context(Installed(self.new, self.sources))

    @property
    def env(self) -> Environment:
        return self._installed.env

    def _locked(self) -> Project:
        return self.patches.onto(self.dependencies.lock(self.old))

    def run(self, trial: Trial) -> Outcome:
        return trial(self.env, self.new, self.own.contents())

    def settle(self, trial: Trial) -> Outcome:
        """Run a trial and repair its failures, and return how its last run ended."""
        outcome = self.run(trial)
        while failure := self._next_failure(outcome):
            error = self._error(failure)
            if better := self._first_that_helps(self._candidates(failure), trial, outcome, error):
                self._cured.add(error)
                outcome = better
            else:
                self._hopeless.add(error)
        return outcome

    def unblock(self, trial: Trial, outcome: Outcome) -> Outcome:
        """Patch or replace the dependencies that are known to fail, though no run has shown it."""
        for package in self.dependencies.blocking(self.new):
            candidates = self._for_a_package(package, None)
            outcome = self._first_that_helps(candidates, trial, outcome, None) or outcome
        return outcome

    def _next_failure(self, outcome: Outcome) -> Run | None:
        waiting = (x for x in outcome.failures if self._error(x) not in self._hopeless)
        return None if outcome.run.timed_out else next(waiting, None)

    def _error(self, run: Run) -> _Error:
        failure = run.failure
        text = re.sub(r"0x[0-9a-f]+|\d+", "0", f"{failure.kind}: {failure.message}")
        place = next((frame.place for frame in self.own.frames(failure)), None)
        return _Error(text, place, failure.frames[-1].inside if failure.frames else None)

    def _candidates(self, run: Run) -> Iterator[_Candidate]:
        yield from (_Candidate(each, is_edit=True) for each in self.own.edits(run.failure))
        yield from map(_Candidate, self.dependencies.repairs(run, self.old, self.new, self.env))
        for package in self.dependencies.blamed(run, self.env):
            yield from self._for_a_package(package, run)
        yield from map(_Candidate, self.own.options(run.failure, self.stores_variables))

    def _for_a_package(self, package: str, run: Run | None) -> Iterator[_Candidate]:
        for repair in self.patches.repairs(package, self.new, self.env, run):
            yield _Candidate(repair, package=package)
        for repair in self.dependencies.replacements(package, self.new):
            yield _Candidate(repair, package=package)

    def _first_that_helps(
        self, candidates: Iterator[_Candidate], trial: Trial, before: Outcome, error: _Error | None
    ) -> Outcome | None:
        """Try each in turn. Keep the first that cures the error, and return its outcome."""
        # The places of the failures must be read before an edit moves their lines.
        known = {*map(self._error, before.failures)}
        while self._tried < MOST_TRIED and (candidate := next(candidates, None)):
            attempt = candidate.repair.summary, error.text if error else None
            if attempt in self._refused:
                continue
            self._tried += 1
            say(f"Trying a repair. {candidate.repair.summary}")
            candidate.repair.apply()
            with contextlib.ExitStack() as trying:
                try:
                    new = self._locked()
                    fresh = trying.enter_context(Installed(new, self.sources))
                    used = self._installed if fresh.has_the_packages_of(self._installed) else fresh
                    after = trial(used.env, new, self.own.contents())
                    problem = self._problem(candidate, error, known, before, after, used.env)
                except JaxlockError as refusal:
                    problem = str(refusal).partition("\n")[0]
                if not problem:
                    if used is fresh:
                        self._installed.close()
                        self.enter_context(trying.pop_all())
                    self.new, self._installed = new, used
                    self._refused.clear()
                    self.repairs.append(candidate.repair.summary)
                    return after
            say(f"That is taken back: {short(problem, 200)}")
            candidate.repair.undo()
            if not candidate.is_edit:
                self._refused.add(attempt)
        return None

    def _problem(
        self,
        candidate: _Candidate,
        error: _Error | None,
        known: set[_Error],
        before: Outcome,
        after: Outcome,
        env: Environment,
    ) -> str | None:
        """Return why a repair is not to be kept."""
        if not after.failures:
            return None
        if after.run.timed_out:
            return "the command did not finish in time"
        for run in after.failures:
            now = self._error(run)
            if now == error or now in self._cured:
                return f"it still fails with {run.failure}"
            if candidate.package and candidate.package in self.dependencies.blamed(run, env)[:1]:
                return f"{candidate.package} fails with {run.failure}"
            if now in known:
                continue
            is_there = candidate.is_edit and error and now.place == error.place
            if not error or (is_there and not next(self.own.edits(run.failure), None)):
                return f"it then fails with {run.failure}"
        return "the command then fails sooner" if after.is_behind(before) else None

    def conclude(self, failures: Sequence[Run]) -> tuple[list[Failed], dict[str, str]]:
        """Return the distinct failures that are left, and the error of each dependency in them."""
        self.own.forget_what_is_repaired()
        if failures and self._tried >= MOST_TRIED:
            note = f"No more than {MOST_TRIED} repairs are tried. Apply the diff, and run it again."
            self.own.report.notes.append(note)
        left, of_packages = list[Failed](), dict[str, str]()
        for error, run in {self._error(run): run for run in failures}.items():
            failure, (file, line) = run.failure, error.place or (None, None)
            package = next(iter(self.dependencies.blamed(run, self.env)), None)
            text = short(failure.raised or str(failure), 300)
            told = (x.without_ways("line") for x in failure.errors[:1])
            advice = " ".join(part for each in told for part in (each.message, *each.ways))
            left.append(Failed(file, line, text, package, advice or None))
            of_packages |= {package: text} if package else {}
        return left, of_packages
