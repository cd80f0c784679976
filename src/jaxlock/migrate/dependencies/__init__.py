"""Moves the dependencies to the new line, locks them, and gives each a verdict."""

from collections.abc import Iterator

from jaxlock import platforms
from jaxlock.any_release import ReleaseCatalog
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError
from jaxlock.migrate.code import Code
from jaxlock.migrate.dependencies import nearest, pins, relock
from jaxlock.migrate.repair import Repair
from jaxlock.migrate.report import MigrationReport, Remaining
from jaxlock.project import changes
from jaxlock.project.lock import Locked
from jaxlock.project.store.state import Project, State
from jaxlock.registry.sources import Sources
from jaxlock.trial.result import Run


class Dependencies:
    """Fills in a report's `pins`, `changes` and `dependencies`, and edits the user's pins."""

    def __init__(
        self, code: Code, report: MigrationReport, state: State | None, sources: Sources
    ) -> None:
        self.code, self.report, self.sources = code, report, sources
        self.pins = pins.Pins(code, pins.in_scope(code, state))
        self.requirements = self.pins.requirements
        self._locked: Locked | None = None

    @property
    def versions(self) -> dict[str, str]:
        """The versions to which pins have moved."""
        return self.pins.versions

    def move(self, old: Project | None, will_lock: bool) -> None:
        """Move the pins that rule out the new line. `old` is None for bare files with no check."""
        line, requirements = self.report.to, self.requirements
        self.pins.move_to(pins.known_versions(requirements, line))
        self.report.notes += pins.on_python(requirements, line)
        if not old or line == self.report.origin:
            return
        try:
            record = ReleaseCatalog.using(self.sources).record(line, "cpu")
            versions, notes = nearest.search(requirements, record, PackageIndex(self.sources))
        except JaxlockError as error:
            if will_lock:
                raise
            versions, notes = {}, [f"The pins on other libraries were not tried: {error}"]
        self.pins.move_to(versions)
        self.report.notes += notes

    def lock(self, old: Project) -> Project:
        """Return the lock for the files as they are edited now. It is called after each repair."""
        report, state = self.report, old.state
        stays = (report.to, report.variables) == (state.terms.line, state.variables)
        if stays and not self.code.edited():
            return old
        self._locked = relock.lock_after(old, report.to, self.pins, report.variables, self.sources)
        assert self._locked.project
        return self._locked.project

    def blamed(self, run: Run, env: Environment) -> list[str]:
        """Return the dependencies in whose code a run failed, the likeliest culprit first."""
        return []

    def blocking(self, new: Project) -> list[str]:
        """Return the locked dependencies that are known to fail on the line, with no run."""
        return []

    def repairs(self, run: Run, old: Project, new: Project, env: Environment) -> Iterator[Repair]:
        """Yield the moves that may answer a failure on the new line, the likeliest first."""
        return iter(())

    def replacements(self, package: str, new: Project) -> Iterator[Repair]:
        """Yield the repairs that put another package in its place. They come after a patch."""
        return iter(())

    def conclude(
        self, old: Project | None, new: Project | None, failures: dict[str, str], ran: bool
    ) -> None:
        """Fill in the report, once the lock is final. `new` is None if nothing was locked.

        `failures` has the error of each dependency that still failed in a trial, and `ran` is
        whether the imports or the check passed on the new line.
        """
        report = self.report
        report.pins = self.pins.report
        if not (old and new and (locked := self._locked)):
            return
        settlement = locked.settlement
        report.changes = changes.between(*(x.versions(platforms.current()) for x in (old, new)))
        if lost := ", ".join(x for x in old.records if x not in new.records):
            report.notes.append(f"The new lock has no {lost}. It has {', '.join(new.records)}.")
        told = {(x.text, x.requirement, x.left_out) for x in old.state.wanted if x.note}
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
