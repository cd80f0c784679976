"""Changes a locked project without moving its other pins, for `add`, `remove` and `upgrade`."""

import contextlib
import functools
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import platforms
from jaxlock._util import cache, replacement
from jaxlock._util.console import say
from jaxlock.any_release import ReleaseCatalog
from jaxlock.candidates.newest import Search
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.install import temporary
from jaxlock.project import changes, staleness
from jaxlock.project.changes import Change
from jaxlock.project.lock import lock
from jaxlock.project.read.survey import Survey
from jaxlock.project.requirements import read_requirements
from jaxlock.project.save import Saver
from jaxlock.project.solve import inputs, patching, records
from jaxlock.project.store import DEV, USUAL_LISTS, folder, logins
from jaxlock.project.store.state import Project, State, without_own
from jaxlock.record import Record, name_in
from jaxlock.registry import fetch
from jaxlock.registry.releases import System
from jaxlock.registry.sources import Sources
from jaxlock.requirement import as_flags, in_words
from jaxlock.resolve import dates


@dataclass(frozen=True)
class Edited:
    """What `remove` or `upgrade` did. `--json` prints these fields."""

    jax: str
    changes: list[Change]
    notes: list[str]
    saved: list[str] = field(default_factory=list)
    """The files of the repository that were edited."""


@contextlib.contextmanager
def opened(root: Path, sources: Sources) -> Iterator["Edit"]:
    with folder.claimed(root):
        yield Edit(root, sources)


def with_sets(root: Path, old: Project, sets: Collection[str], sources: Sources) -> Project:
    """Return the project with these extras and groups locked too. Raises if a pin would move."""
    state, tip = old.state, f"Run `jaxlock init {as_flags(sets)}`."
    requirements = read_requirements(root, state, sets=sets)
    locked_part = requirements.declared.choosing(state.sets, state.removed)
    if changed := staleness.mismatches(replace(requirements, survey=locked_part), old):
        message = f"{as_flags(sets)} is not locked yet, and the requirements have changed."
        raise JaxlockError(f"{message} {changed[0].message}", tip)
    say(f"Locking {in_words(sets)}")
    locked = lock(requirements, state.terms.line, old, sources)
    assert locked.project
    before, after = (x.versions(locked.settlement.platform) for x in (old, locked.project))
    if moved := [each.summary for each in changes.between(before, after) if each.before]:
        raise JaxlockError(f"{as_flags(sets)} would move {', '.join(moved)}", tip)
    for note in patching.notes_on_dropped(locked.project):
        say(f"warning: {note}")
    for each in locked.settlement.wanted:
        if each.note and each.role == "required" and {*each.sets} & {*sets}:
            say(f"warning: {each.with_note}")
    return locked.project


def _contents(paths: Iterable[Path]) -> dict[Path, bytes | None]:
    readable = (x for x in {*paths} if os.path.isfile(x) and os.access(x, os.R_OK))
    return {path: replacement.content(path) for path in readable}


class Edit:
    def __init__(self, root: Path, sources: Sources) -> None:
        self.root, self.index, self.platform = root, PackageIndex(sources), platforms.current()
        self.project = folder.open_project(root)
        self.held_secret = self.project.held_secret

    @functools.cached_property
    def survey(self) -> Survey:
        """The repository as it is now, before any set is chosen or any package removed."""
        return read_requirements(self.root, self.project.state).declared

    def saver(self) -> Saver:
        """Return an editor of the user's files. Call it before anything else has read them."""
        state = self.project.state
        names = {*USUAL_LISTS, *state.lists, *(x.location.path for x in state.wanted)}
        before = _contents(self.root / name for name in names)
        as_read = _contents(self.root / x.location.path for x in self.survey.written) | before
        return Saver(self.root, self.survey.written, state.lists, as_read)

    def locate_requirements(self) -> None:
        """Give the requirements today's line numbers, which the lock does not store."""
        with contextlib.suppress(UsageError):  # the lock may be all that there is
            wanted = staleness.located(self.project.state.wanted, self.survey.requirements)
            self.project = replace(self.project, state=replace(self.project.state, wanted=wanted))

    @functools.cached_property
    def line(self) -> Record | None:
        """The line's own versions for the CPU, if this jaxlock has them."""
        release = ReleaseCatalog().find(self.project.state.terms.line)
        return release.outline() if release else None

    @contextlib.contextmanager
    def searching(self) -> Iterator[Search]:
        """Yield a search beside the project's pins, in a temporary environment of all its sets."""
        state = self.project.state
        record = self.project.record("cpu", state.sets)
        pins = self.project.unpatched("cpu", state.sets).on(self.platform).python_packages
        system = System.oldest(record, self.platform, state.terms.python)
        installing = temporary.installed(record, state.urls(state.sets), self.index.sources)
        with contextlib.ExitStack() as stack, cache.scratch_dir() as beside:
            environment = functools.cache(lambda: stack.enter_context(installing))
            cutoff = state.terms.cutoff_day
            yield Search(environment, system, pins, cutoff, self.index, beside, of_line=self.absent)

    def relock(self, state: State, new: Mapping[str, str]) -> tuple[Project, list[str]]:
        """Solve every target for a state, with the `new` versions. Raises if another would move."""
        old, settled = self.project, inputs.libraries(self.project.whole()["cpu"].on(self.platform))
        bases = [self._as_base(record, new) for record in old.records.values()]
        locked = records.versions_in(old.whole().values())
        exempt = (*state.terms.undated, *sorted({name for name, _ in locked}))
        pinned = replace(state.terms, undated=exempt)
        project, notes = records.lock_project(
            replace(state, terms=pinned), bases, {**settled, **new}, self.index, old
        )
        # What only another target or platform needs was chosen just now.
        elsewhere = records.versions_in(project.whole().values()) - locked - {*new.items()}
        undated = dates.undated(dict(sorted(elsewhere)) if pinned.cutoff else {}, self.index)
        terms = replace(state.terms, undated=(*state.terms.undated, *undated))
        project = replace(project, state=replace(project.state, terms=terms))
        problems = [
            f"{target} would need {', '.join(others)}."
            for target, moved in records.moved(old.whole(), project.whole()).items()
            if (others := [each for each in moved if each.split()[0] not in new])
        ]
        on_cpu = [project.records, *([project.optional] if any(state.sets.values()) else [])]
        if problems or not all("cpu" in x and self.platform in x["cpu"].platforms for x in on_cpu):
            self._require_listed()
            raise JaxlockError(
                f"that would move a pin, so nothing was changed: {' '.join(problems or notes)}",
                "`jaxlock init --with PACKAGE` solves the project again, and may move pins.",
            )
        project = patching.locked(project, old.patches, self.index.sources)
        notes += patching.notes_on_dropped(project)
        return project, [*notes, *dates.notes(undated, terms.cutoff, self.index)]

    def _require_listed(self) -> None:
        """Raise an error if the index has no release of a locked package."""
        wheels = self.project.whole()["cpu"].on(self.platform).wheels
        listed = fetch.in_parallel(self.index.all_releases, [wheel.name for wheel in wheels])
        if missing := [wheel for wheel, own in zip(wheels, listed, strict=True) if not own]:
            raise fetch.not_listed(missing, self.index.sources.index_addresses())

    @property
    def absent(self) -> dict[str, str]:
        """The line's version of each of its packages that the project does not have."""
        lock = self.line.platforms.get(self.platform) if self.line else None
        have = self.project.versions(self.platform)
        return {n: v for n, v in (lock.wheel_versions if lock else {}).items() if n not in have}

    def _as_base(self, record: Record, new: Mapping[str, str]) -> Record:
        """Return a record less the project's own requirements, and its old files of what is `new`.

        The shipped line is not the base, since a later jaxlock may have locked it differently. It
        only supplies the packages that the project lacks, in case the `new` ones need them.
        """
        stack = without_own(record.request.pypi, self.project.state.terms.requirements)
        line = self._shipped(record) if new.keys() & self.absent.keys() else None
        locked, locks = self.project.latest_versions(), {}
        for platform, old in record.platforms.items():
            offered = line.platforms[platform].wheels if line and platform in line.platforms else ()
            wheels = [x for x in old.wheels if x.name not in new]
            wheels += (
                x
                for x in offered
                if x.name not in locked and new.get(x.name, x.version) == x.version
            )
            locks[platform] = replace(old, wheels=tuple(wheels))
        built = tuple(
            x for x in record.request.from_source if x not in new or x in map(name_in, stack)
        )
        request = replace(record.request, pypi=stack, from_source=built)
        return replace(record, request=request, platforms=locks)

    def _shipped(self, record: Record) -> Record | None:
        """Return the line's own record for this one's target, if it has the same Python."""
        with contextlib.suppress(JaxlockError):  # a recipe needs the index, which may refuse it
            line = ReleaseCatalog.using(self.index.sources).record(record.line, record.target)
            return line if line.request.python == record.request.python else None
        return None

    def finish(
        self, project: Project, notes: list[str], saver: Saver | None, dry_run: bool
    ) -> Edited:
        """Write the project and the user's files, and return what changed."""
        before, after = (each.versions(self.platform) for each in (self.project, project))
        if self.project.format == 1:  # a group dev that is declared only later is taken unasked
            with contextlib.suppress(UsageError):
                no_dev = DEV in self.survey.optional_sets and DEV not in project.state.sets
                project = replace(project, state=replace(project.state, no_dev=no_dev))
        if not dry_run:
            folder.write(self.root, project, saver.changes() if saver else {})
            notes = [*notes, *logins.notes((), was_stored=self.held_secret)]
        saved = saver.names() if saver else []
        return Edited(project.state.terms.line, changes.between(before, after), notes, saved)
