"""Runs one migration, from reading the code to writing it."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from jaxlock import api, platforms
from jaxlock._util import transaction
from jaxlock.any_release import ReleaseCatalog
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.catalog import Catalog, NoSuchLine, is_release
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.migrate import nearest, origin, pins, relock
from jaxlock.migrate.check import Check
from jaxlock.migrate.code import Code
from jaxlock.migrate.keeping import Keeping
from jaxlock.migrate.report import MigrationReport, Remaining, Skipped
from jaxlock.migrate.scope import Scope
from jaxlock.project import changes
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
        self.catalog, self.relocks = ReleaseCatalog.using(sources), relocks
        self.report = MigrationReport(_indexed(options.to))
        self.named_origin = options.origin and _indexed(options.origin)
        self.project = folder.open_project(self.root) if folder.is_ours(self.root) else None
        state = self.project.state if self.project else None
        self.require_forward(self.named_origin or (state.terms.line if state else None))
        if not (any(scope.code()) or scope.walk.unread):
            where = ", ".join(map(str, scope.paths))
            raise UsageError(f"there is no Python file or notebook in {where}", "Check the path.")
        self.code = Code(scope, line_index.load(self.report.to))
        self.pins = pins.Pins(self.code, pins.in_scope(self.code, state))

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
        self.move_pins(tries_releases=bool(check or self.relocks))
        lost = self.keep_results(versions)
        if old and (check or (self.relocks and options.write)):
            new = self.relocked(old)
        contents = {each.path: each.content() for each in self.code.edited()}
        if check and before and old and new:
            restored = (x.restore.partition("=") for x in report.behaviour if x.restore and x.kept)
            kept = {name.upper(): value for name, _, value in restored}
            report.check, report.compare = check.after(before, old, new, contents, kept)
        report.pins, report.diff = self.pins.report, "".join(x.diff() for x in self.code.edited())
        report.edits, report.skipped = [*self.code.edits()], self.code.skipped
        report.unresolved[:0] = self.code.unresolved
        report.unresolved += [] if report.check and report.check.passed else lost
        if options.write and (not report.check or report.check.passed):
            self.write(contents, new if self.relocks else None)
        of_dependencies = (self.code.to.name(x.symbol) for x in report.remaining)
        report.reachable = None if self.code.unresolved else self.code.reachable(of_dependencies)
        report.remaining[:0] = self.code.remaining(is_written=bool(report.written))
        report.notes += self.closing_notes()
        return report

    def old_versions(self, old: Project | None) -> dict[str, str]:
        """Return the versions that the code ran on. Sets the report's origin, if that is known."""
        report, requirements = self.report, self.pins.requirements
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

    def move_pins(self, tries_releases: bool) -> None:
        line, requirements = self.report.to, self.pins.requirements
        self.pins.move_to(pins.known_versions(requirements, line))
        self.report.notes += pins.on_python(requirements, line)
        if not tries_releases or line == self.report.origin:
            return
        try:
            record, index = self.catalog.record(line, "cpu"), PackageIndex(self.sources)
            versions, notes = nearest.search(requirements, record, index)
        except JaxlockError as error:
            if self.options.write or self.options.check:
                raise
            versions, notes = {}, [f"The pins on other libraries were not tried: {error}"]
        self.pins.move_to(versions)
        self.report.notes += notes

    def keep_results(self, old: dict[str, str]) -> list[Skipped]:
        """Report the changes of behaviour, and set their options. Returns what cannot be kept."""
        recorded = self.project.state.variables if self.project else {}
        keeping = Keeping(self.code, self.report, self.options.keep_numbers, recorded, self.relocks)
        tried, code, requirements = None, self.code, self.pins.requirements
        is_stated = self.project or self.named_origin or origin.pinned(code, requirements)
        if self.options.check and not is_stated:  # the check passes on lines later than the code's
            oldest = origin.oldest_possible(code, requirements)
            tried, old = old, {**line_index.load(oldest).versions}
        keeping.apply(old, {**code.to.versions, **self.pins.versions}, tried)
        return keeping.lost

    def relocked(self, old: Project) -> Project:
        report, state = self.report, old.state
        stays = (report.to, report.variables) == (state.terms.line, state.variables)
        if stays and not self.code.edited():
            return old
        locked = relock.lock_after(old, report.to, self.pins, report.variables, self.sources)
        new, settlement = locked.project, locked.settlement
        assert new
        report.changes = changes.between(*(x.versions(platforms.current()) for x in (old, new)))
        if lost := ", ".join(x for x in old.records if x not in new.records):
            report.notes.append(f"The new lock has no {lost}. It has {', '.join(new.records)}.")
        told = {(x.text, x.requirement, x.left_out) for x in state.wanted if x.note}
        for each in (x for x in settlement.wanted if x.note and x.role == "required"):
            if (each.text, each.requirement, each.left_out) not in told:
                report.notes.append(each.with_note)
        report.notes += settlement.notes
        report.notes += (x.message for gap in locked.lacks for x in gap.reasons)
        reasons = locked.choice.reasons(locked.fit, settlement.versions)
        for reason in (x for x in reasons if x.package and x.symbol):
            if reason.effect == "fails":
                how = f"It is in {reason.package}. Replace that library, or migrate a copy of it."
                place, symbol = (str(reason.file), reason.line, None), str(reason.symbol)
                last = self.code.last_line(self.code.to.name(symbol))
                report.remaining.append(Remaining(*place, symbol, how, last))
            elif reason.effect == "warning":
                report.notes.append(f"warning: {reason.message}")
        return new

    def write(self, contents: dict[Path, bytes], new: Project | None) -> None:
        edited = self.code.edited()
        is_new = new and new is not self.project
        files = {each.path: (each.file.data, contents[each.path]) for each in edited}
        detach = self.scope.hard_linked_outside(files)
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
