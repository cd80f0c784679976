"""Runs one repair, from the first run of the command to the change of the user's environment."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from jaxlock._util import cache
from jaxlock._util.activation import CannotStart
from jaxlock.diagnosis import explain
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import Repair, RunDoctor
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.faults import preference
from jaxlock.registry.sources import Sources
from jaxlock.repair import conda, in_a_project, installers
from jaxlock.repair.installers import Remedy
from jaxlock.repair.packages import Packages, Unavailable
from jaxlock.repair.report import Move, RepairReport
from jaxlock.repair.runs import OutOfTime, Result, Runs
from jaxlock.repair.search import Found, Search
from jaxlock.trial.journal import Journal
from jaxlock.trial.runner import Command

#: When no library has a part in one of these, no release of one can cure it.
_OF_THE_PROGRAM = (
    *("FileNotFoundError", "PermissionError", "IsADirectoryError", "MemoryError"),
    *("SyntaxError", "IndentationError", "NameError", "UnboundLocalError", "ZeroDivisionError"),
)
#: The files of the tools that would undo a change at their next install.
_OTHER_LOCKS = ("uv.lock", "poetry.lock", "pixi.lock", "pdm.lock", "Pipfile.lock")
_NO_SHELL = (
    "Give a program of the environment. It runs with no shell, so set variables before `jaxlock`."
)
_AGAIN = "Running it again with no change, in case it fails only at times"


@dataclass(frozen=True)
class RepairOptions:
    fix: bool = False
    time_limit: float = 1800
    restart: bool = False
    project: Path | None = None
    """The project whose environment it is."""


def repair(
    command: Command, env: Environment, options: RepairOptions, sources: Sources
) -> tuple[RepairReport, list[Finding]]:
    """Return the report, and what `explain` finds in the command's first failure."""
    report, command = RepairReport(), _in_the_copy(command, env)
    journal = Journal(command, ("repair", env.python, sorted(env.versions().items())))
    with cache.scratch_dir() as scratch, journal.opened(options.restart):
        runs = Runs(
            command, Packages(env, sources, scratch), journal, report, scratch, options.time_limit
        )
        try:
            first = runs.with_changes({})
        except CannotStart as error:
            raise UsageError(str(error), _NO_SHELL) from None
        if first.run.timed_out:
            journal.discard()
            raise JaxlockError("the command did not finish in time", "Raise --timeout.")
        if first.passes:
            report.result = "passes"
            return report, []
        findings = [
            replace(x, remedy=None).rendered() if isinstance(x.remedy, Repair | RunDoctor) else x
            for x in explain.read_failure(first.failed.output, first.run.jax or None)[1]
        ]
        if not _may_be_versions(first, findings):
            report.result = "not_versions"
            return report, findings
        try:
            found = _search(runs, first)
        except OutOfTime:
            report.result, found = "out_of_time", None
        if found and (remedy := _remedy(runs, found, options.project)):
            report.result, report.changes = "found", remedy.changes
            report.command, report.undo = remedy.command, remedy.undo
            report.notes += _notes(remedy.changes, command.root, options)
            if options.fix:
                _fix(remedy, report)
        journal.is_kept = report.result in ("found", "out_of_time")
    return report, findings


def _in_the_copy(command: Command, env: Environment) -> Command:
    """Have a command that names a program of the environment by its path take the copy's."""
    program, *rest = list(command.text)
    folder = os.path.realpath(os.path.dirname(program))
    is_own = os.path.dirname(program) and folder == os.path.realpath(env.python.parent)
    text = [os.path.basename(program) if is_own else program, *rest]
    return replace(command, text=text, needs_jax=False, is_in_users_environment=True)


def _may_be_versions(first: Result, findings: list[Finding]) -> bool:
    """An old release may tolerate a mistake, such as a missing import. That is no repair."""
    failure = first.failed.failure
    is_own = failure.kind in _OF_THE_PROGRAM and not any(each.inside for each in failure.frames)
    is_a_mistake = any(each.kind == "not_skew" and each.symbol for each in findings)
    return not (is_own or (is_a_mistake and not failure.errors))


def _search(runs: Runs, first: Result) -> Found | None:
    search, report = Search(runs), runs.report
    if not (found := search.find(first)):
        if furthest := search.furthest:
            moved = ", ".join(map(str, runs.moves(furthest.result.changes)))
            report.notes.append(f"With {moved} it gets further, to {furthest.result.error}")
        if slow := search.too_slow:
            report.result, moved = "out_of_time", ", ".join(map(str, runs.moves(slow.changes)))
            runs.journal.discard()
            report.notes.append(
                f"With {moved} it ran until --timeout without that error, so that may be the cure. "
                "To be sure, give a command that ends, or raise --timeout."
            )
        report.notes += search.kept_suspects
        return None
    if not search.is_about_a_name and runs.in_another(runs.copy.holding({}), [], _AGAIN).passes:
        report.notes.append("The command also passed with no change, so it fails only at times.")
        return None
    return search.smallest(found)


def _remedy(runs: Runs, found: Found, project: Path | None) -> Remedy | None:
    moves = runs.moves(found.result.changes)
    asked = {name: proposal.why for name, proposal in found.moves.items()}
    unmoved = [why for name, why in asked.items() if name not in found.result.changes]
    changes = [replace(x, reason=asked.get(x.name) or "".join(unmoved[:1])) for x in moves]
    changes.sort(key=lambda each: (not each.reason, each.name))
    owned, notes = {} if project else conda.owners(runs.packages), runs.report.notes
    own = [owned[each.name] for each in changes if each.name in owned]
    try:
        if project:
            return in_a_project.remedy(runs, changes, project)
        if own:
            return conda.remedy(runs, changes, owned)
    except Unavailable as error:
        if project or any(map(conda.is_for_a_gpu, own)):  # pip's wheel would be for the CPU
            tool, moved = "the lock" if project else "conda", ", ".join(map(str, changes))
            notes.append(f"It passes with {moved}, but {tool} cannot have that, since {error}")
            return None
        notes.append(f"The command is pip's and not conda's, since {error}")
    return installers.with_pip_or_uv(runs, changes)


def _fix(remedy: Remedy, report: RepairReport) -> None:
    try:
        error = remedy.apply().error
    except JaxlockError as refusal:
        error = f"{str(refusal).rstrip('.')}. {refusal.tip}".strip()
    report.result = "undone" if error else "fixed"
    report.notes += [f"The change was not kept: {error}"] if error else []


def _notes(changes: list[Move], root: Path, options: RepairOptions) -> Iterator[str]:
    jax = next((each.after for each in changes if each.name == "jax"), None)
    if jax and preference.silent_faults(jax):
        yield f"jax {jax} has known faults. `jaxlock list --faults --line {jax}` describes them."
    locks = [] if options.project else [x for x in _OTHER_LOCKS if (root / x).exists()]
    for name in locks[:1]:
        yield f"Put these versions in your requirements too, or an install from {name} undoes them."
