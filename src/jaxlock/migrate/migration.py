"""Runs one migration, from reading the code to writing it."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from jaxlock import api
from jaxlock._util import transaction
from jaxlock.catalog import Catalog, NoSuchLine, is_release
from jaxlock.errors import UsageError
from jaxlock.migrate import origin, weights
from jaxlock.migrate.check import Check
from jaxlock.migrate.code import Code
from jaxlock.migrate.dependencies import Dependencies, relock
from jaxlock.migrate.flags import Flags
from jaxlock.migrate.keeping import Keeping
from jaxlock.migrate.patching import Patches
from jaxlock.migrate.report import MigrationReport, Skipped
from jaxlock.migrate.scope import Scope
from jaxlock.project.read import unread
from jaxlock.project.read.declared.pyproject import uv_line
from jaxlock.project.store import FOLDER, folder, logins
from jaxlock.project.store.state import Project
from jaxlock.registry.sources import Sources
from jaxlock.rewrite import line_index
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
        self.report = MigrationReport(_indexed(options.to))
        self.named_origin = options.origin and _indexed(options.origin)
        self.project = folder.open_project(self.root) if folder.is_ours(self.root) else None
        state = self.project.state if self.project else None
        self.require_forward(self.named_origin or (state.terms.line if state else None))
        if not (any(scope.code()) or scope.walk.unread):
            where = ", ".join(map(str, scope.paths))
            raise UsageError(f"there is no Python file or notebook in {where}", "Check the path.")
        self.code = Code(scope, line_index.load(self.report.to))
        self.flags = Flags(self.code)
        self.dependencies = Dependencies(self.code, self.report, state, sources)
        self.patches = Patches(self.report, sources)

    def require_forward(self, line: str | None) -> None:
        if line and Version(line) > Version(self.report.to):
            tip = f"`jaxlock init --line {self.report.to}` locks an older line."
            raise UsageError(f"the code is on line {line}, and migrate only moves forward", tip)

    def run(self) -> MigrationReport:
        options, report, old = self.options, self.report, self.project
        check = before = new = None
        if options.check:
            here = Path.cwd() if Path.cwd().is_relative_to(self.root) else None
            command = Command(options.check, self.root, options.timeout, here, options.allow_write)
            check = Check(Trials(command), options.tolerance, options.ignore, self.sources)
            if not old:
                old = relock.lock_before(command, self.named_origin, self.sources)
            self.require_forward(old.state.terms.line)
            before = check.before(old)
        versions = self.old_versions(old)
        will_lock = bool(check or (self.relocks and options.write))
        self.dependencies.move(old if check or self.relocks else None, will_lock)
        lost = self.keep_results(versions)
        if old and will_lock:
            new = self.patches.onto(self.dependencies.lock(old))
        contents = {each.path: each.content() for each in self.code.edited()}
        if check and before and old and new:
            restored = (x.restore.partition("=") for x in report.behaviour if x.restore and x.kept)
            kept = {name.upper(): value for name, _, value in restored}
            report.check, report.compare = check.after(before, old, new, contents, kept)
        self.dependencies.conclude(old, new, {}, bool(report.check and report.check.passed))
        if new:
            self.patches.conclude(new)
        report.weights = weights.unloadable(self.scope, self.new_versions())
        report.diff = "".join(x.diff() for x in self.code.edited())
        report.edits, report.skipped = [*self.code.edits()], self.code.skipped
        report.unresolved[:0] = self.code.unresolved
        report.unresolved += [] if report.check and report.check.passed else lost
        if options.write and (not report.check or report.check.passed):
            self.write(contents, new if self.relocks else None)
        of_dependencies = (self.code.to.name(x.symbol) for x in report.remaining)
        report.reachable = None if self.code.unresolved else self.code.reachable(of_dependencies)
        report.remaining[:0] = self.code.remaining(is_written=bool(report.written))
        self.flags.conclude(report)
        report.notes += self.closing_notes()
        return report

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
