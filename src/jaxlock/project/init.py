"""Finds a repository's line, best first, and locks it there."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import api, platforms
from jaxlock._util import transaction
from jaxlock._util.console import say
from jaxlock.any_release import ReleaseCatalog
from jaxlock.api import release_sets
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.catalog import NoSuchLine, full_target
from jaxlock.credentials import without_logins
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.faults import holds, notices
from jaxlock.faults import package as fixes
from jaxlock.project import asked, changes, check_failure
from jaxlock.project.attempts import Attempts, Options
from jaxlock.project.changes import Change
from jaxlock.project.check_failure import Rejected
from jaxlock.project.rank import exact_pin, gaps, migration
from jaxlock.project.rank.exact_pin import ExactPin
from jaxlock.project.rank.fit import Fit, Reason
from jaxlock.project.rank.ranking import Ranking
from jaxlock.project.read.survey import Survey
from jaxlock.project.read.unread import Unread
from jaxlock.project.solve import kept_versions, pythons, records, urls
from jaxlock.project.solve.draft import Draft
from jaxlock.project.store import FOLDER, folder, logins, repair
from jaxlock.project.store.state import Choices, Project, State
from jaxlock.registry.sources import Sources
from jaxlock.requirement import as_flags

__all__ = ["Choices", "Options", "Outcome", "init"]

_SMOKE_IT = "Run `jaxlock smoke` on it."


@dataclass(frozen=True)
class Outcome:
    fit: Fit
    reasons: list[Reason]
    settlement: Draft
    target: str | None
    notes: list[str]
    tried: list[tuple[str, str]]
    found: bool = True
    """Whether a line fits. If none does, `fit` is only the nearest."""
    written: bool = False
    lacks: list[gaps.Gap] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    """From the lock that was there."""
    sets: tuple[str, ...] = ()
    """The extras and groups that are locked too."""
    migration: tuple[str, ...] = ()
    """A sentence on the newer line that `migrate` could give it, if there is one."""
    unresolved: tuple[Unread, ...] = ()
    """The code that may use JAX and was not read, so that the line may not suit it."""


def init(root: Path, options: Options, sources: Sources) -> Outcome:
    """Choose a line for the repository in this folder, and write its lock into jaxlock.d."""
    if options.dry_run or not root.is_dir():
        transaction.recover(root)
        return _Init(root, options, sources).run()
    with folder.claimed(root):
        outcome = (work := _Init(root, options, sources)).run()
        if work.project:
            folder.write(root, work.project)
        return outcome


def with_sets(root: Path, old: Project, sets: Collection[str], sources: Sources) -> Project:
    """Return the project with these extras and groups locked too. It writes and moves nothing."""
    kinds = [name.split(":", 1) for name in sets]
    extras, groups = ([name for own, name in kinds if own == kind] for kind in ("extra", "group"))
    work, tip = (
        _Init(root, Options(extras=extras, groups=groups), sources),
        f"Run `jaxlock init {as_flags(sets)}`.",
    )
    locked_part = asked.read(root, Options(), old.state).survey
    if changed := changes.in_requirements(locked_part, old.state):
        raise JaxlockError(f"{as_flags(sets)} is not locked yet. {changed}", tip)
    say(f"Locking {as_flags(sets).replace('--', '')}")
    work.only_line = old.state.terms.line
    outcome = work.run()
    if moved := [str(each)[2:] for each in outcome.changes if each.before]:
        raise JaxlockError(f"{as_flags(sets)} would move {', '.join(moved)}", tip)
    for each in outcome.settlement.wanted:
        if each.note and each.role == "required" and {*each.sets} & {*sets}:
            say(f"warning: {each.text} ({each.place}): {each.note}")
    assert work.project
    return work.project


def on_line(root: Path, line: str, sources: Sources) -> tuple[Outcome, Project]:
    """Return a repository's lock on this line, which is no override. Nothing is written."""
    work = _Init(root, Options(), sources, also=line)
    work.only_line = line
    outcome = work.run()
    assert work.project
    return outcome, work.project


def without_writing(root: Path, options: Options, sources: Sources) -> Project | None:
    """Return the lock that `init` would write, or None if no line fits."""
    (work := _Init(root, options, sources)).run()
    return work.project


def solve_only(root: Path, options: Options, sources: Sources, line: str | None) -> Outcome:
    """Choose a line and solve every extra and group there. It stays on `line` if it can."""
    work = _Init(root, options, sources, for_another_tool=True, also=line)
    if line and work.catalog.find(line) and not options.choices.line:
        suits = work.ranking.fit(line).fits and not work.ranking.hard_conflicts(line)
        work.only_line = line if suits else None
        # An earlier run gave its pin this neighbour, and no project is moved unasked.
        work.takes_exact_pin = work.ranking.pinned_line != line
    return work.run()


class _Init:
    def __init__(
        self,
        root: Path,
        options: Options,
        sources: Sources,
        for_another_tool: bool = False,
        also: str | None = None,
    ) -> None:
        """`also` is a release to rank with the lines, beside the project's own and the chosen."""
        self.root, self.options, self.catalog = root, options, ReleaseCatalog.using(sources)
        self.index, self.locks = PackageIndex(sources), not (options.dry_run or for_another_tool)
        self.for_another_tool = for_another_tool
        self.offline = options.dry_run and options.no_deps
        self.old, self.damage = (None, []) if for_another_tool else repair.read(root)
        self.asked = asked.read(
            root, options, self.old.state if self.old else None, for_another_tool
        )
        self.choices, self.only_line = self.asked.choices, self.asked.choices.line
        named = (also, self.old.state.terms.line if self.old else None, self.only_line)
        self.also = [*filter(None, map(self.known, named))]
        self.ranking = Ranking(
            self.catalog, self.asked.survey, python=self.choices.python, also=self.also
        )
        self.attempts = Attempts(
            root, self.asked.survey, self.choices, self.index, self.old, options, self.catalog
        )
        self.takes_exact_pin = True
        self.exact: ExactPin | None = None
        """The project's pin on a release between two lines, once that is a candidate."""
        self.project: Project | None = None
        """What to write, once it has run."""

    def known(self, name: str | None) -> str | None:
        """Return the release, unless there is none. One from another machine is drafted again."""
        if not name or (self.offline and not self.catalog.find(name)):
            return None
        try:
            return self.catalog.find_or_draft(name).version
        except NoSuchLine:
            return None

    @property
    def survey(self) -> Survey:
        return self.attempts.survey

    def run(self) -> Outcome:
        if unchanged := self.unchanged():
            return unchanged
        offline = self.offline and not self.options.check
        staying = self.old and self.stays(self.old.state.terms.line)
        if self.takes_exact_pin and not (self.only_line or staying):
            pin = self.ranking.pin
            self.exact = exact_pin.between_lines(pin, self.catalog, self.choices, not offline)
            self.also += [self.exact.release] if self.exact and not self.exact.obstacle else []
        self.attempts.survey, self.ranking = self.completed(offline)
        candidates = self.candidates()
        best = next(candidates)
        decided = self.only_line or self.options.check or self.stays(best.line)
        line_fits = bool(best.fits or self.ranking.is_ignorable(best) or decided)
        if offline or not line_fits:
            return replace(self.outcome(best, self.attempts.draft(best.line)), found=line_fits)
        return self.search(itertools.chain([best], candidates))

    def completed(self, offline: bool) -> tuple[Survey, Ranking]:
        """Return the survey with what a check needs and its URLs pinned, and the full ranking."""
        read, state = self.survey, self.old and self.old.state
        for module in state.supplied if state else ():
            read = read.supplying(module)
        if self.attempts.trials and self.attempts.trials.command.runs_pytest:
            read = read.supplying("pytest")
        fetched: list[urls.Fetched] = []
        if not offline:
            before = state.wanted if state else ()
            pinned, fetched = urls.fetch_all(read.requirements, before, self.index.sources)
            read = replace(read, requirements=(*pinned,))
        index, fetched = (None, []) if self.options.no_deps else (self.index, fetched)
        return read, Ranking(self.catalog, read, index, fetched, self.choices.python, self.also)

    def search(self, candidates: Iterator[Fit]) -> Outcome:
        """Try the lines in turn, skipping those that an earlier failure rules out."""
        jax = api.load()
        allowed, failures = jax.every, list[Rejected]()
        for fit in candidates:
            if release_sets.without(jax.bit(fit.line), allowed):
                continue
            if self.attempts.newest_python and not self.attempts.possible_pythons(fit.line):
                continue
            try:
                return self.finish(fit, self.attempts.on(fit))
            except Rejected as rejected:
                failures.append(rejected)
            for package, releases in failures[-1].releases_that_work():
                if self.same_on_every_line(package):
                    allowed &= releases
            unjudged = not self.options.check and len(failures) >= check_failure.PATIENCE
            if unjudged or check_failure.hopeless(failures):
                break
        raise check_failure.no_line_works(self.attempts.tried, failures)

    def same_on_every_line(self, package: str | None) -> bool:
        """Whether code is the repository's own, or a pinned package's, which no line changes."""
        pinned = {each.name for each in self.survey.requirements if "==" in each.specifier}
        return not package or package in pinned

    def candidates(self) -> Iterator[Fit]:
        target, python = full_target(self.choices.target or "cpu"), self.choices.python
        if self.only_line:
            yield self.ranking.fit(self.catalog.outline(self.only_line, target).line)
            return
        here = platforms.current()
        possible = [
            line
            for line in self.catalog.lines_with(*self.also)
            if target in self.catalog.targets(line)
            and (not python or python in pythons.possible(self.catalog.outline(line)))
            and (not self.options.check or here in self.catalog.outline(line).platforms)
        ]
        if not possible:
            asked = f"{target} with Python {python}" if python else target
            tip = "`jaxlock list` shows what there is."
            raise UsageError(f"no line has the target {asked}", tip)
        staying = [*filter(self.stays, possible)]
        yield from map(self.ranking.fit, staying)
        yield from self.ranking.candidates([line for line in possible if line not in staying])

    def stays(self, line: str) -> bool:
        """Whether it is locked on this line already, and nothing new speaks against that."""
        if not self.old or (state := self.old.state).terms.line != line:
            return False
        if not state.targets:  # it was repaired from a record, which does not say why it is there
            return True
        known = {without_logins(each.text) for each in state.wanted}
        against = [*self.ranking.hard_conflicts(line), *filter(None, [self.ranking.pin])]
        failing = {fault.symbol for fault in self.ranking.fit(line).here}
        return {without_logins(x.text) for x in against} <= known and failing <= {*state.tolerated}

    def unchanged(self) -> Outcome | None:
        """Return the outcome for a project whose lock can stay as it is, if this is one."""
        old, sources = self.old, self.index.sources
        if not old or not self.asked.is_met_by(old.state) or self.building_differs(old):
            return None
        if not self.offline and urls.any_recovered(self.survey.requirements, old.state, sources):
            return None
        record = old.record(self.choices.target or "cpu", old.state.sets)
        fetchable = folder.with_secrets(old, self.root).state.urls(old.state.sets)
        if self.options.check and not self.attempts.passes(record, fetchable):
            return None
        # Writing it repairs a generated file that was edited or lost, and takes out any secret.
        self.project = replace(old, state=replace(old.state, inputs=self.asked.state.inputs))
        gets_cures = self.locks and self.take_new_cures(self.project)
        how = "gets new cures for known faults" if gets_cures else "nothing has changed"
        fit = self.ranking.fit(record.line)
        reasons = [Reason(f"It is locked there, and {how}."), *self.ranking.uses(fit)]
        kept = Draft(old.records["cpu"], old.state.wanted, old.state.terms)
        return replace(self.outcome(fit, kept, reasons), written=gets_cures)

    def take_new_cures(self, old: Project) -> bool:
        """Give the project any later holds, and return whether it gets those or other fixes."""
        held = {
            target: holds.applied(old.records[target], self.catalog)
            for target, whole in old.whole().items()
            if holds.applied(whole, self.catalog, quiet=True) != whole
        }
        self.project = replace(old, records=old.records | held)
        wheels = (x.wheel for x in map(fixes.for_record, old.records.values()) if x)
        return bool(held) or any(not (self.root / FOLDER / x.filename).exists() for x in wheels)

    def building_differs(self, old: Project) -> bool:
        """Whether the lock builds what it now must not, or went without what it now may build."""
        sources = self.index.sources
        built = [*old.whole()["cpu"].request.from_source, *old.state.urls(old.state.sets)]
        now_allowed = old.state.no_build and any(each.note for each in old.state.wanted)
        differs = old.state.no_build != sources.no_build
        return differs and bool(now_allowed or not all(map(sources.may_build, built)))

    def outcome(self, fit: Fit, draft: Draft, reasons: list[Reason] | None = None) -> Outcome:
        target, note = self.survey.target(self.catalog, fit.line)
        if self.choices.target:
            target, note = full_target(self.choices.target), None
        notes = [*self.damage, *self.survey.notes, *filter(None, [note]), *draft.notes]
        notes += kept_versions.departures(draft, self.survey.locked)
        notes += self.catalog.caveats(fit.line, target)
        notes += [] if self.stays(fit.line) else notices.uncured(draft.base)
        notes += [] if fit.line in self.catalog.lines() else api.load().not_knowing(fit.line)
        if self.exact:
            notes += self.exact.why_not_taken(fit.line, self.ranking, self.attempts.tried)
        elif not self.choices.line:
            notes += exact_pin.way_to_it(self.ranking.pin, fit.line, self.catalog)
        stored_secret = bool(self.old and logins.held_by(self.old.state))
        if stored_secret and not (self.locks and (reasons or draft.resolution)):
            notes.append(logins.STILL_STORED)
        else:
            notes += logins.notes(draft.wanted, was_stored=stored_secret)
        if not fit.fits and self.ranking.is_ignorable(fit):
            notes.append("No line suits all of the code. What fails here seems not to be needed.")
        solved = draft.resolution.versions if draft.resolution else {}
        versions = draft.base.first.versions | solved
        if modules := self.survey.undeclared(versions):
            listed = ", ".join(modules[:20])
            tool = "uv" if self.for_another_tool else "jaxlock"
            notes.append(f"Imported, and not declared: {listed}. `{tool} add` adds a package.")
        if not reasons and self.stays(fit.line):
            reasons = [Reason("It is locked there, and nothing new rules that out.")]
            reasons += self.ranking.uses(fit)
        reasons = [
            *(reasons or self.ranking.reasons(fit)),
            *self.ranking.warnings(fit.line, versions),
        ]
        lacks = [*gaps.of_line(self.catalog, fit.line, self.ranking)]
        tried, sets = self.attempts.tried, tuple(self.asked.state.sets)
        outcome = Outcome(fit, reasons, draft, target, notes, tried, lacks=lacks, sets=sets)
        pointers = migration.pointer(self.catalog, fit, self.survey.code)
        return replace(outcome, migration=(*pointers,), unresolved=self.survey.unresolved)

    def finish(self, fit: Fit, draft: Draft) -> Outcome:
        """Lock every target with the draft's versions."""
        outcome = self.outcome(fit, draft)
        if not self.locks or not draft.resolution:
            return outcome
        only = self.choices.target and ("cpu", outcome.target)
        targets = [t for t in self.catalog.targets(fit.line) if not only or t in only]
        say(f"Locking {', '.join(targets)}")
        bases, unsupplied = self.attempts.bases(fit.line, targets)
        state, old = self.state(fit, draft, outcome.target), self.attempts.locked_on(fit.line)
        versions = draft.resolution.versions
        project, notes = records.of_project(state, bases.values(), versions, self.index, old)
        made, notes = project.records, [*notes, *unsupplied]
        sets_fail = any(state.sets.values()) and "cpu" not in project.optional
        if "cpu" not in made or sets_fail or (only and outcome.target not in made):
            self.attempts.note(fit.line, " ".join(notes))
            raise Rejected(" ".join(notes))
        lacks = [*gaps.of_lock(targets, bases["cpu"], made, notes), *outcome.lacks]
        for target, moved in records.moved(bases, made).items():
            if nvidia := ", ".join(each for each in moved if each.startswith("nvidia")):
                notes.append(f"To suit the project, {target} has {nvidia}. {_SMOKE_IT}")
        self.project, after = project, project.versions(draft.platform)
        changed = changes.between(self.old.versions(draft.platform), after) if self.old else []
        notes = [*outcome.notes, *notes]
        return replace(outcome, notes=notes, written=True, lacks=lacks, changes=changed)

    def state(self, fit: Fit, draft: Draft, target: str | None) -> State:
        assert draft.resolution
        active = [each for _, each in draft.active()]
        optional = {x.name for x in active if x.sets} - {x.name for x in active if not x.sets}
        at_urls = draft.resolution.addresses.items()
        return replace(
            self.asked.state,
            terms=draft.terms,
            target=target,
            addresses={name: url for name, url in at_urls if name not in optional},
            optional_addresses={name: url for name, url in at_urls if name in optional},
            supplied=self.survey.supplied,
            tolerated=tuple(sorted({fault.symbol for fault in fit.here})),
            no_build=self.index.sources.no_build,
        ).asking_for(draft.wanted)
