"""Runs one migration, from reading the code to writing it."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from jaxlock import api
from jaxlock._util import transaction
from jaxlock.catalog import Catalog, NoSuchLine, is_release
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.migrate import origin, weights
from jaxlock.migrate.check import Check
from jaxlock.migrate.code import Code
from jaxlock.migrate.dependencies import Dependencies, relock
from jaxlock.migrate.flags import Flags
from jaxlock.migrate.keeping import Keeping
from jaxlock.migrate.learning import Learning
from jaxlock.migrate.learning.own_code import OwnCode
from jaxlock.migrate.patching import Patches
from jaxlock.migrate.report import MigrationReport, Skipped
from jaxlock.migrate.scope import Scope
from jaxlock.migrate.trials import Tried, try_out
from jaxlock.project.read import unread
from jaxlock.project.read.declared.pyproject import uv_line
from jaxlock.project.store import FOLDER, folder, logins
from jaxlock.project.store.state import Project
from jaxlock.registry.sources import Sources
from jaxlock.rewrite import line_index
from jaxlock.trial.comparison import Baseline
from jaxlock.trial.runner import Command, Trials


@dataclass(frozen=True)
class MigrationOptions:
    to: str = "current"
    origin: str | None = None
    """The line that the code is on, in place of its project's or its pin's."""
    write: bool = False
    keep_numbers: bool | None = None
    """None keeps seeded results, True also types and layouts, and False drops what was kept."""
    check: str | None = None
    accept_differences: bool = False
    """Whether to write although the check, which passes, prints something else."""
    timeout: float = 1800
    tolerance: float = 1e-4
    ignore: Sequence[str] = ()
    """Patterns of the lines of output that the check does not compare."""
    allow_write: Sequence[Path] = ()


def migrate(scope: Scope, options: MigrationOptions, sources: Sources) -> MigrationReport:
    is_project = folder.is_ours(scope.root) and scope.contains(scope.root / FOLDER)
    with folder.claimed(scope.root) if is_project and options.write else contextlib.nullcontext():
        return _Migration(scope, options, sources, is_project).run()


def _indexed(name: str) -> str:
    """Return the shipped release of this name. The rules need one that the API index knows."""
    try:
        return Catalog().line(name)
    except NoSuchLine as error:
        notes = api.load().not_knowing(name) if is_release(name) else []
        raise NoSuchLine(". ".join([str(error), *notes]), error.tip) from None


class _Migration:
    def __init__(
        self, scope: Scope, options: MigrationOptions, sources: Sources, relocks: bool
    ) -> None:
        self.scope, self.root, self.options, self.sources = scope, scope.root, options, sources
        self.relocks = relocks
        self.start = Path.cwd() if Path.cwd().is_relative_to(self.root) else self.root
        """The folder in which the check starts."""
        self.report = MigrationReport(_indexed(options.to))
        self.named_origin = options.origin and _indexed(options.origin)
        self.project = folder.open_project(self.root) if folder.is_ours(self.root) else None
        state = self.project.state if self.project else None
        self.require_forward(self.named_origin or (state.terms.line if state else None))
        if not (any(scope.code()) or scope.walk.unread):
            where = ", ".join(map(str, scope.paths))
            raise UsageError(f"there is no Python file or notebook in {where}", "Check the path.")
        self.code = Code(scope, line_index.load(self.report.to))
        self.flags = Flags(self.code, accepts_changes=options.keep_numbers is False)
        self.dependencies = Dependencies(self.code, self.report, state, sources)
        self.patches = Patches(self.report, sources, self.dependencies.stated)

    def require_forward(self, line: str | None) -> None:
        if line and Version(line) > Version(self.report.to):
            tip = f"`jaxlock init --line {self.report.to}` locks an older line."
            raise UsageError(f"the code is on line {line}, and migrate only moves forward", tip)

    def run(self) -> MigrationReport:
        options, report, old = self.options, self.report, self.project
        checking = new = None
        if options.check:
            old, checking = self.old_side(options.check)
        versions = self.old_versions(old)
        to_lock = old if checking or self.relocks else None
        self.dependencies.move(to_lock, will_lock=bool(to_lock and (checking or options.write)))
        lost = self.keep_results(versions)
        own = OwnCode(self.code, report, self.start)
        tried = Tried({}, ran=False)
        if to_lock and (learning := self.learning(own, to_lock)):
            with learning:
                tried, new = try_out(learning, checking, options.timeout), learning.new
        self.dependencies.conclude(old, new, tried.of_packages, tried.ran)
        if new:
            self.patches.conclude(new)
        python = {"python": new.state.terms.python} if new else {}
        report.weights = weights.unloadable(self.scope, self.new_versions() | python, report.notes)
        report.diff = "".join(x.diff() for x in self.code.edited())
        report.edits, report.skipped = [*self.code.edits()], self.code.skipped
        report.unresolved[:0] = self.code.unresolved
        report.unresolved += [] if report.check and report.may_write else lost
        if options.write and report.may_write:
            self.write(own.contents(), new if self.relocks else None)
        of_dependencies = (self.code.to.name(x.symbol) for x in report.remaining)
        report.reachable = None if self.code.unresolved else self.code.reachable(of_dependencies)
        report.remaining[:0] = self.code.remaining(is_written=bool(report.written))
        self.flags.conclude(report)
        report.notes += self.closing_notes()
        return report

    def old_side(self, text: str) -> tuple[Project, tuple[Check, Baseline]]:
        """Run the check before the move. Returns the old lock, the check and what it printed."""
        options = self.options
        command = Command(text, self.root, options.timeout, self.start, options.allow_write)
        old = self.project or relock.lock_before(command, self.named_origin, self.sources)
        self.require_forward(old.state.terms.line)
        check = Check(
            Trials(command),
            options.tolerance,
            options.ignore,
            self.sources,
            self.report.to,
            options.accept_differences,
        )
        return old, (check, check.before(old))

    def learning(self, own: OwnCode, old: Project) -> Learning | None:
        """Lock the new side. Only a run that neither writes nor checks can do without that."""
        try:
            return Learning(own, self.dependencies, self.patches, old, self.relocks)
        except JaxlockError as error:
            if self.options.write or self.options.check:
                raise
            why = f"Line {self.report.to} could not be locked, so nothing was imported: {error}"
            self.report.unresolved.append(Skipped(FOLDER, why.removesuffix(".")))
            return None

    def old_versions(self, old: Project | None) -> dict[str, str]:
        """Return the versions that the code ran on. Sets the report's origin, if that is known."""
        report, requirements = self.report, self.dependencies.requirements
        if old and self.named_origin in (None, old.state.terms.line):
            report.origin = old.state.terms.line
            return {**old.records["cpu"].first.versions}
        if not self.named_origin and (pinned := origin.pinned(self.code, requirements)):
            report.origin, versions = pinned
            self.require_forward(report.origin)
            return versions
        report.origin = self.named_origin
        line = report.origin or origin.oldest_possible(self.code, requirements)
        return {**line_index.load(line).versions}

    def new_versions(self) -> dict[str, str]:
        return {**self.code.to.versions, **self.dependencies.versions}

    def keep_results(self, old: dict[str, str]) -> list[Skipped]:
        """Report the changes of behaviour, and set their options. Returns what cannot be kept."""
        recorded = self.project.state.variables if self.project else {}
        keeping = Keeping(self.code, self.report, self.options.keep_numbers, recorded, self.relocks)
        tried, code, requirements = None, self.code, self.dependencies.requirements
        is_stated = self.project or self.named_origin or origin.pinned(code, requirements)
        if self.options.check and not is_stated:  # the check passes on lines later than the code's
            oldest = origin.oldest_possible(code, requirements)
            tried, old = old, {**line_index.load(oldest).versions}
        keeping.apply(old, self.new_versions(), tried)
        return keeping.lost

    def write(self, contents: dict[Path, bytes], new: Project | None) -> None:
        edited = self.code.edited()
        is_new = new and new is not self.project
        files = {x.path: (None if x.is_new else x.file.data, contents[x.path]) for x in edited}
        detach = self.scope.hard_linked_outside(x.path for x in edited if not x.is_new)
        if self.project and new and is_new:
            folder.write(self.root, new, files, detach)
            self.report.notes += logins.notes((), was_stored=self.project.held_secret)
        else:
            transaction.commit(self.scope.journal_folder, files, detach)
        self.report.notes += (
            f"{name} had a hard link outside the given paths, which keeps the old content."
            for name in map(self.scope.name, detach)
        )
        self.report.written = [*(each.name for each in edited), *([FOLDER] if is_new else [])]

    def closing_notes(self) -> list[str]:
        report, notes = self.report, self.scope.walk.notes()
        if self.code.unresolved:
            notes.append(f"The code that was not read may fail on line {report.to}. {unread.TIP}")
        if self.project and not self.relocks and self.project.state.terms.line != report.to:
            notes.append(f"{FOLDER} lies outside the given paths, so the lock is unchanged.")
        if uv_line(self.root) not in (None, report.to):
            notes.append(f"`jaxlock init --uv --line {report.to}` moves the pins in [tool.uv].")
        return notes
