"""Patches a dependency that has no release which works on the new line."""

from collections.abc import Iterator
from dataclasses import replace

from jaxlock import platforms
from jaxlock._util import cache
from jaxlock._util.console import say
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError
from jaxlock.install.origin import Origin
from jaxlock.migrate.patching import making
from jaxlock.migrate.repair import Repair
from jaxlock.migrate.report import Dependency, MigrationReport
from jaxlock.patches import Patch, diff
from jaxlock.project.solve import patching, readmission
from jaxlock.project.store import exports, patch_files
from jaxlock.project.store.state import Project
from jaxlock.record import Wheel
from jaxlock.registry import store
from jaxlock.registry.sources import Sources
from jaxlock.requirement import is_lines_own
from jaxlock.rewrite import line_index
from jaxlock.trial.result import Run


class Patches:
    def __init__(self, report: MigrationReport, sources: Sources) -> None:
        self.report, self.sources = report, sources
        self._applied: dict[str, Patch] = {}
        """By package, the patches that this migration has made and not taken back."""
        self._dropped: dict[str, Patch] = {}
        """By package, the project's earlier patches that the new lock could not keep."""
        self._obstacles: dict[str, str] = {}
        """By package, why a patch was not tried."""

    def repairs(
        self, package: str, new: Project, env: Environment, run: Run | None
    ) -> Iterator[Repair]:
        """Yield the patches that may make a locked package work. `env` has `new` installed.

        `run` failed in that package, or is None if the package is only known to fail. It may also
        be a package that the lock has left out, because its own bounds rule out the line.
        """
        present = next((each for each in new.patches if each.name == package), None)
        patch = self._made(package, new, present, run.output if run else "")
        if not patch or (present and _changes(present) == _changes(patch)):
            return
        before = self._applied.get(package)

        def undo() -> None:
            del self._applied[package]
            self._applied |= {package: before} if before else {}

        summary = f"Patched {package} {patch.version}, with {_edits(patch)}."
        yield Repair(summary, lambda: self._applied.update({package: patch}), undo)

    def onto(self, locked: Project) -> Project:
        """Return a new lock with the patches that are applied now.

        A patch that the project had for an earlier line is made anew, if its release has stayed.
        """
        for old in (each for each in locked.dropped if each.name not in self._dropped):
            self._dropped[old.name] = old
            if old.line != self.report.to and (patch := self._made(old.name, locked, old)):
                self._applied |= {old.name: patch} if patch.version == old.version else {}
        if not self._applied:
            return locked
        for patch in self._applied.values():
            locked = readmission.with_release(locked, patch, self.sources)
        kept = (each for each in locked.patches if each.name not in self._applied)
        locked = patching.locked(locked, [*kept, *self._applied.values()], self.sources)
        self._applied |= {x.name: x for x in locked.patches if x.name in self._applied}
        return locked

    def conclude(self, new: Project) -> None:
        """Give each patched dependency its verdict, in place of the one that the report has."""
        report, patched = self.report, {patch.name: patch for patch in new.patches}
        verdicts = {each.name: each for each in report.dependencies}
        for name, patch in patched.items():
            reason = f"It is patched for this line, with {_edits(patch)}"
            reason += f" in {patch_files.shown(patch)}."
            before = verdicts[name].before if name in verdicts else None
            verdicts[name] = Dependency(name, "patched", reason, before, patch.version)
        report.dependencies[:] = verdicts.values()
        lost = (*(old for name, old in self._dropped.items() if name not in patched),)
        report.notes += patching.notes_on_dropped(replace(new, dropped=lost), with_tip=False)
        report.notes += (why for name, why in self._obstacles.items() if name not in patched)

    def _made(
        self, package: str, new: Project, earlier: Patch | None, failure: str = ""
    ) -> Patch | None:
        """Return the patch for a package's release in a lock, if there is anything to rewrite."""
        try:
            if is_lines_own(package) or not (original := self._original(package, new, earlier)):
                return None
            say(f"Rewriting {package} {original.version} for line {self.report.to}")
            index = line_index.load(self.report.to)
            locked = new.versions(platforms.current())
            versions = {name: locked.get(name, v) for name, v in index.versions.items()}
            start = earlier.diff if earlier and earlier.version == original.version else ""
            with cache.in_use():
                store.discard_damaged([original])
                (path,) = Origin(self.sources).files([original], package)
                if not (text := making.make(path, start, index, versions, failure)):
                    return None
            exports.require_no_patch([package], new.state.exports)
        except (JaxlockError, diff.DiffError) as error:
            tip = error.tip if isinstance(error, JaxlockError) else ""
            self._obstacles[package] = f"No patch of {package} was tried: {error}. {tip}".strip()
            return None
        return Patch(package, original.version, self.report.to, text)

    def _original(self, package: str, new: Project, earlier: Patch | None) -> Wheel | None:
        if package in new.state.urls(new.state.sets):
            raise JaxlockError("it comes from a URL", "Migrate a fork of it, and require that.")
        wheels = new.whole()["cpu"].on(platforms.current()).wheels
        locked = next((wheel for wheel in wheels if wheel.name == package), None)
        if locked and locked.is_source:
            raise JaxlockError(f"{locked.version} has no wheel", "Migrate a copy of its source.")
        version = earlier.version if earlier else None
        return locked or readmission.left_out(new, package, version, self.sources)


def _changes(patch: Patch) -> list[tuple[str, list[list[str]]]]:
    return [(each.path, [hunk.rows for hunk in each.hunks]) for each in diff.parse(patch.diff)]


def _edits(patch: Patch) -> str:
    count = diff.count_edits(patch.diff)
    return f"{count} {'edit' if count == 1 else 'edits'}"
