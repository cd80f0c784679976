"""Runs the user's command before and after the move, and compares the numbers that it prints."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from jaxlock import printed_numbers, trial
from jaxlock._util.console import say, short
from jaxlock._util.process import Finished
from jaxlock.diagnosis.explain import explain
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.migrate import copies
from jaxlock.migrate.report import Checked
from jaxlock.printed_numbers import Printed
from jaxlock.project import check_failure
from jaxlock.project.store.state import Project
from jaxlock.registry.sources import Sources

_SHOWN = 3


class Run(NamedTuple):
    project: Project
    finished: Finished
    """With standard error after standard output."""
    stdout: list[Printed]
    stderr: list[Printed]

    @property
    def line(self) -> str:
        return self.project.state.terms.line


@dataclass(frozen=True)
class Check:
    command: str
    root: Path
    timeout: float
    tolerance: float
    sources: Sources

    def run(self, project: Project, contents: Mapping[Path, bytes]) -> Run:
        """Run it on the CPU, with every locked extra and group, in a copy with these files."""
        state, here = project.state, Path.cwd()
        record = project.record("cpu", state.sets)
        if trial.runs_pytest(self.command) and "pytest" not in record.first.versions:
            raise UsageError("the project has no pytest", "Run `jaxlock add --group test pytest`.")
        with (
            trial.installed(record, state.urls(state.sets), self.sources) as env,
            copies.of(self.root, contents, to_run=True) as copy,
            tempfile.TemporaryFile() as errors,
        ):
            say(f"Running the check on line {record.line}")
            command = self.command.replace(f"{self.root}/", f"{copy}/")
            inside = copy / here.relative_to(self.root) if here.is_relative_to(self.root) else copy
            ran = trial.check(env, command, copy, self.timeout, state.variables, errors, inside)
            errors.seek(0)
            stderr = errors.read().decode(errors="replace")
        both = replace(ran, output=(ran.output + stderr).replace(str(copy), str(self.root)))
        return Run(project, both, *map(printed_numbers.among, (ran.output, stderr)))

    def before(self, project: Project) -> Run:
        run = self.run(project, {})
        if run.finished.status:
            problem = "\n  ".join(_failure(run))
            tip = "Make it pass with `jaxlock run`, or leave --check out."
            raise JaxlockError(f"the check must pass before the move, but on line {problem}", tip)
        return run

    def compare(self, old: Run, new: Run) -> Checked:
        if new.finished.status:
            first, *rest = _failure(new)
            return Checked(False, 0, [f"On line {first}", *rest])
        before, after = _comparable(old, new)
        differing = [*printed_numbers.differences(before, after, self.tolerance)]
        if not before:
            return Checked(True, 0, ["It passes on both lines, but printed no number to compare."])
        if not differing and len(before) == len(after):
            return Checked(True, len(before), [f"Its numbers agree: {len(before)} compared."])
        messages = [f"{len(differing)} of {len(before)} numbers differ by over {self.tolerance:g}."]
        if len(before) != len(after):
            messages = [
                f"It printed {len(before)} numbers before the move, and {len(after)} after."
            ]
        for one, other in [*dict.fromkeys((a.line, b.line) for a, b in differing)][:_SHOWN]:
            messages += f"{old.line:>7}: {short(one)}", f"{new.line:>7}: {short(other)}"
        if not self._repeats(old):
            messages.append(f"Two runs on line {old.line} differ too. Seed it, to compare lines.")
        return Checked(False, len(before), messages)

    def _repeats(self, old: Run) -> bool:
        """Whether the command prints the same numbers again, with nothing changed."""
        again = self.run(old.project, {})
        first, second = _comparable(old, again)
        differing = printed_numbers.differences(first, second, self.tolerance)
        return len(first) == len(second) and not any(differing)


def _comparable(old: Run, new: Run) -> tuple[list[Printed], list[Printed]]:
    """Return the numbers on standard output, or on standard error if the old run had none there."""
    return (old.stdout, new.stdout) if old.stdout else (old.stderr, new.stderr)


def _failure(run: Run) -> Iterator[str]:
    yield f"{run.line} {check_failure.of_check(run.finished, run.line)}"
    errors = (x for x in explain(run.finished.output, run.line) if x.severity == "error")
    yield from (way for finding in errors for way in finding.ways_except("line"))
    last = run.finished.tail(8).splitlines()
    yield from (f"| {short(line)}" for line in last if not line.startswith("Traceback"))
