"""Runs the command in the throwaway copy, once for each set of versions."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from jaxlock._util import cache
from jaxlock._util.console import say, short
from jaxlock.environment import Environment
from jaxlock.repair.copies import Copy
from jaxlock.repair.packages import Packages
from jaxlock.repair.report import Move, RepairReport, Tried
from jaxlock.trial import outcome
from jaxlock.trial.journal import Journal
from jaxlock.trial.result import Run
from jaxlock.trial.runner import Command, Trials

#: With this, a crash prints the lines of Python that were running.
_DEFAULTS = {"PYTHONFAULTHANDLER": "1"}
_ON_THE_CPU = "Falling back to cpu"


class OutOfTime(Exception):
    """The search has reached its time limit."""


@dataclass(frozen=True)
class Result:
    changes: Mapping[str, str]
    """The versions that differ from the installed ones."""
    run: Run
    loss: str | None = None
    """What a run that ended well has lost, so that it is no pass."""

    @property
    def passes(self) -> bool:
        return not (self.run.status or self.run.timed_out or self.loss)

    @cached_property
    def outcome(self) -> outcome.Outcome:
        return outcome.of_command(self.run)

    @property
    def failed(self) -> Run:
        """The run, cut down to its first failure."""
        return next(iter(self.outcome.failures), self.run)

    @property
    def error(self) -> str | None:
        return None if self.passes else self.loss or short(str(self.failed.failure), 200)


class Runs:
    def __init__(
        self,
        command: Command,
        packages: Packages,
        journal: Journal,
        report: RepairReport,
        scratch: Path,
        time_limit: float,
    ) -> None:
        self.command, self.packages, self.journal, self.report = command, packages, journal, report
        self._trials, self._deadline = Trials(command), time.monotonic() + time_limit
        self.copy = Copy(packages.env, scratch / "env")
        self.results: dict[frozenset[tuple[str, str]], Result] = {}

    def with_changes(self, changes: Mapping[str, str]) -> Result:
        """Return the result with these versions. Raises Unavailable or OutOfTime."""
        if (key := frozenset(changes.items())) not in self.results:
            if changes and time.monotonic() > self._deadline:
                raise OutOfTime
            moves = self.moves(changes)
            say(f"Trying {short(', '.join(map(str, moves)))}" if moves else "Running the command")
            (run,) = self.journal.remembered(
                cache.name_for(sorted(key)),
                lambda: [self._run(self.copy.holding(self.packages.all_in(changes)))],
            )
            self.results[key] = self._noted(changes, run, moves)
        return self.results[key]

    def in_another(self, env: Environment, moves: Sequence[Move], what: str) -> Result:
        """Run it in a temporary environment that the search did not make. Nothing is remembered."""
        say(what)
        self._trials = Trials(self.command)  # an environment in the repository may have changed
        return self._noted({x.name: x.after or "" for x in moves}, self._run(env), [*moves])

    def moves(self, changes: Mapping[str, str]) -> list[Move]:
        return [Move(name, self.packages.versions.get(name), v) for name, v in changes.items()]

    def _run(self, env: Environment) -> Run:
        return self._trials.run(env, _DEFAULTS, keep_bytecode=True)

    def _noted(self, changes: Mapping[str, str], run: Run, moves: list[Move]) -> Result:
        result = Result(changes, run, None if run.status else self._loss(run))
        say(f"  {result.error or 'It passes.'}")
        told = Tried(moves, "passes" if result.passes else "fails", result.error, run.microseconds)
        self.report.tried.append(told)
        return result

    def _loss(self, run: Run) -> str | None:
        if not (first := self.results.get(frozenset())):
            return None
        if _ON_THE_CPU in run.output and _ON_THE_CPU not in first.run.output:
            return "It ends well only because JAX falls back to the CPU."
        if outcome.tests_skipped(run) > outcome.tests_skipped(first.run):
            return "It ends well only because it skips more tests."
        return None
