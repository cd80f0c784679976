"""Patches a dependency that has no release which works on the new line."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from jaxlock import measured, platforms
from jaxlock._util import cache, files
from jaxlock._util.console import say, short
from jaxlock.api.paths import is_test_or_example
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError
from jaxlock.install import temporary
from jaxlock.install.origin import Origin
from jaxlock.migrate import lessons
from jaxlock.migrate.lessons.spot import Spot
from jaxlock.migrate.patching import making
from jaxlock.migrate.repair import Repair
from jaxlock.migrate.report import Dependency, MigrationReport
from jaxlock.patches import Patch, diff
from jaxlock.project.solve import guest_versions, patching, readmission
from jaxlock.project.store import exports, patch_files
from jaxlock.project.store.state import Project
from jaxlock.record import Wheel
from jaxlock.registry import import_names, store
from jaxlock.registry.sources import Sources
from jaxlock.requirement import Requirement, is_lines_own
from jaxlock.rewrite import line_index
from jaxlock.trial.result import Run

#: How many of the edits that one failure suggests are tried. Each rewrites the whole package.
_MOST_LESSONS = 3


class Patches:
    def __init__(
        self,
        report: MigrationReport,
        sources: Sources,
        stated: Callable[[], Sequence[Requirement]] = tuple,
    ) -> None:
        """`stated` returns the requirements in the user's files, as they are edited now."""
        self.report, self.sources, self._stated = report, sources, stated
        self._applied: dict[str, Patch] = {}
        """By package, the patches that this migration has made and not taken back."""
        self._dropped: dict[str, Patch] = {}
        """By package, the project's earlier patches that the new lock could not keep."""
        self._obstacles: dict[str, str] = {}
        """By package, why it got no patch."""
        self._left: dict[str, list[str]] = {}
        """By the hash of a patch, the failing uses that it leaves."""

    def repairs(
        self, package: str, new: Project, env: Environment, run: Run | None
    ) -> Iterator[Repair]:
        """Yield the patches that may make a locked package work. `env` has `new` installed.

        `run` failed in that package, or is None if the package is only known to fail. It may also
        be a package that the lock has left out, because its own bounds rule out the line.
        """
        output = run.output if run else ""
        if own := self._better(package, new, output):
            # These were measured to fail too, and the patch would hide that their own code may.
            users = (x for x in self._failing_users(own, new) if x != package)
            more = [*filter(None, (self._better(name, new) for name in users))]
            for patches in ([own, *more], [own])[not more :]:
                if run or self._can_be_imported(patches, new):
                    yield self._repair(patches)
        for edited in itertools.islice(self._taught(package, env, run), _MOST_LESSONS):
            if own := self._better(package, new, output, edited):
                yield self._repair([own])

    def _taught(
        self, package: str, env: Environment, run: Run | None
    ) -> Iterator[dict[str, bytes]]:
        """Yield each new content that a failure suggests for the file in which it lies."""
        if not run or not (installed := env.importable().get(package)):
            return
        own, index = {*installed.files()}, line_index.load(self.report.to)
        for frame in [x for x in run.failure.frames if x.inside in own and x.line][-1:]:
            path = str(frame.inside)
            text = files.decoded((installed.info.parent / path).read_bytes(), "replace")
            spot = Spot(text, int(frame.line or 0), run.failure, index)
            yield from ({path: lesson.text.encode()} for lesson in lessons.taught(spot))

    def _better(
        self, package: str, new: Project, failure: str = "", edited: Mapping[str, bytes] = {}
    ) -> Patch | None:
        """Return a patch for a package, unless it changes no more than the one that it has."""
        present = next((each for each in new.patches if each.name == package), None)
        patch = self._made(package, new, present, failure, edited)
        return None if patch and present and _changes(present) == _changes(patch) else patch

    def _failing_users(self, patch: Patch, new: Project) -> Iterator[str]:
        for name, version in sorted(patching.repaired(replace(new, patches=(patch,)))):
            if (results := measured.results(name, patch.line)) and results.failure(version):
                yield name

    def _can_be_imported(self, patches: list[Patch], new: Project) -> bool:
        """Whether the patched packages import. The user's code may never ask that of them."""
        names = ", ".join(patch.name for patch in patches)
        try:
            project = self._with(new, patches)
            sets, wheels = project.state.sets, project.whole()["cpu"].on(platforms.current()).wheels
            releases = {patch.name: patch.version for patch in patches}
            every = import_names.of_releases(releases, wheels, None)
            modules = sorted(name for name in every if not is_test_or_example(f"{name}/"))
            record, urls = project.record("cpu", sets), project.state.urls(sets)
            with temporary.installed(record, urls, self.sources) as env:
                error = temporary.import_error(env, modules, [])
        except JaxlockError as refusal:
            error = str(refusal)
        if error:
            why = f"A patch of {names} was tried, and is not enough: {short(error, 200)}"
            self._obstacles[patches[0].name] = why
        return not error

    def _repair(self, patches: list[Patch]) -> Repair:
        before = {**self._applied}

        def apply() -> None:
            self._applied = before | {patch.name: patch for patch in patches}

        def undo() -> None:
            self._applied = before

        told = (f"Patched {x.name} {x.version}, with {_edits(x)}." for x in patches)
        return Repair(" ".join(told), apply, undo)

    def onto(self, locked: Project) -> Project:
        """Return a new lock with the patches that are applied now.

        A patch that the project had for an earlier line is made anew, if its release has stayed.
        """
        for old in (each for each in locked.dropped if each.name not in self._dropped):
            self._dropped[old.name] = old
            patch = self._made(old.name, locked, old) if old.line != self.report.to else None
            if patch and patch.version == old.version:
                self._applied[old.name] = patch
        if not self._applied:
            return locked
        locked = self._with(locked, self._applied.values())
        # They now have their hashes, so the next lock need not build them again.
        self._applied |= {x.name: x for x in locked.patches if x.name in self._applied}
        return locked

    def _with(self, project: Project, patches: Collection[Patch]) -> Project:
        for patch in patches:
            project = readmission.with_release(project, patch, self._stated(), self.sources)
        kept = (x for x in project.patches if all(x.name != patch.name for patch in patches))
        return patching.locked(project, [*kept, *patches], self.sources)

    def conclude(self, new: Project) -> None:
        """Give each patched dependency its verdict, in place of the one that the report has.

        One that still fails in a trial goes on blocking.
        """
        report, patched = self.report, {patch.name: patch for patch in new.patches}
        verdicts = {each.name: each for each in report.dependencies}
        for name, patch in patched.items():
            had = verdicts.get(name, Dependency(name, "unknown", ""))
            if had.verdict == "blocks":
                verdicts[name] = replace(had, reason=f"{had.reason} {self._described(patch)}")
            else:
                reason = self._described(patch)
                verdicts[name] = Dependency(name, "patched", reason, had.before, patch.version)
        report.dependencies[:] = verdicts.values()
        cured = {guest_versions.failure_of(*x, report.to) for x in patching.repaired(new)}
        report.notes[:] = (note for note in report.notes if note not in cured)
        lost = (*(old for name, old in self._dropped.items() if name not in patched),)
        report.notes += patching.notes_on_dropped(replace(new, dropped=lost), with_tip=False)
        report.notes += (why for name, why in self._obstacles.items() if name not in patched)

    def _described(self, patch: Patch) -> str:
        text = f"It has a patch of {_edits(patch)}, in {patch_files.shown(patch)}."
        if left := short(", ".join(self._left.get(patch.sha256, ())), 200):
            text += f" No rule rewrites its uses of {left}, which fail if they are reached."
        return text

    def _made(
        self,
        package: str,
        new: Project,
        earlier: Patch | None,
        failure: str = "",
        edited: Mapping[str, bytes] = {},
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
                text, left = making.make(path, start, index, versions, failure, edited)
            if not text:
                return None
            exports.require_no_patch([package], new.state.exports)
        except (JaxlockError, diff.DiffError) as error:
            tip = error.tip if isinstance(error, JaxlockError) else ""
            self._obstacles[package] = f"No patch of {package} was tried: {error}. {tip}".strip()
            return None
        patch = Patch(package, original.version, self.report.to, text)
        self._left[patch.sha256] = left
        return patch

    def _original(self, package: str, new: Project, earlier: Patch | None) -> Wheel | None:
        if package in new.state.urls(new.state.sets):
            raise JaxlockError("it comes from a URL", "Migrate a fork of it, and require that.")
        wheels = new.whole()["cpu"].on(platforms.current()).wheels
        locked = next((wheel for wheel in wheels if wheel.name == package), None)
        if locked and locked.is_source:
            raise JaxlockError(f"{locked.version} has no wheel", "Migrate a copy of its source.")
        version = earlier.version if earlier else None
        return locked or readmission.left_out(new, package, version, self._stated(), self.sources)


def _changes(patch: Patch) -> list[tuple[str, list[list[str]]]]:
    return [(each.path, [hunk.rows for hunk in each.hunks]) for each in diff.parse(patch.diff)]


def _edits(patch: Patch) -> str:
    count = diff.count_edits(patch.diff)
    return f"{count} {'edit' if count == 1 else 'edits'}"
