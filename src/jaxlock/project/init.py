"""Finds a repository's line, best first, and locks it there."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from jaxlock import api, platforms
from jaxlock._util import schema
from jaxlock._util.console import say
from jaxlock.api import release_sets
from jaxlock.candidates.faults import Fault
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.catalog import Catalog, full_target
from jaxlock.credentials import without_logins, without_secrets
from jaxlock.diagnosis.advice import releases_for
from jaxlock.diagnosis.explain import explain
from jaxlock.errors import UsageError
from jaxlock.project import check_failure
from jaxlock.project.attempts import Attempts, Options
from jaxlock.project.check_failure import Rejected
from jaxlock.project.rank.fit import Fit, Reason
from jaxlock.project.rank.ranking import Ranking
from jaxlock.project.read import tree
from jaxlock.project.read.survey import Survey, survey
from jaxlock.project.solve import pythons, records, urls
from jaxlock.project.solve.draft import Draft
from jaxlock.project.store import STATE, folder, logins
from jaxlock.project.store.state import Choices, Project, State, inputs_digest
from jaxlock.registry.sources import Sources
from jaxlock.requirement import COMMAND_LINE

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


def init(root: Path, options: Options, sources: Sources) -> Outcome:
    """Choose a line for the repository in this folder, and write its lock into jaxlock.d."""
    if options.dry_run or not root.is_dir():
        return _Init(root, options, sources).run()
    with folder.claimed(root):
        return _Init(root, options, sources).run()


class _Init:
    def __init__(self, root: Path, options: Options, sources: Sources) -> None:
        self.root, self.options, self.catalog = root, options, Catalog()
        self.index = PackageIndex(sources)
        self.offline = options.dry_run and options.no_deps
        self.old = old = folder.read(root) if folder.exists(root) else None
        self.stored_secret = bool(old and logins.held_by(old.state))
        chosen = (old.state.choices if old else {}) | schema.plain(options.choices)
        self.choices = schema.load(Choices, chosen, STATE)
        added = [*(old.state.added if old else ()), *options.extra]
        self.added = tuple(dict.fromkeys(map(without_secrets, added)))
        lists = options.lists or [root / name for name in (old.state.lists if old else ())]
        self.lists = tuple(tree.shown(path, root) for path in lists)
        read = survey(root, lists, [*dict.fromkeys(added)])
        # Not the places, so that moving code about is no change.
        asked = {(x.text, x.role) for x in read.requirements if x.file != COMMAND_LINE}
        uses = {fault.symbol for fault in Fault.among(read.code.uses)}
        # A weak password could be guessed from a digest of it. A project that still holds one
        # has such a digest, and is otherwise unchanged if that matches.
        self.inputs = inputs_digest({(without_secrets(x), y) for x, y in asked}, uses, self.choices)
        self.inputs_with_secrets = inputs_digest(asked, uses, self.choices)
        self.ranking = Ranking(self.catalog, read.code.uses, read.requirements, None)
        self.attempts = Attempts(root, read, self.choices, self.index, old, options)

    @property
    def survey(self) -> Survey:
        return self.attempts.survey

    def run(self) -> Outcome:
        if unchanged := self.unchanged():
            return unchanged
        offline = self.offline and not self.options.check
        self.attempts.survey, self.ranking = self.completed(offline)
        candidates = self.candidates()
        best = next(candidates)
        decided = self.choices.line or self.options.check or self.stays(best.line)
        line_fits = bool(best.fits or self.ranking.is_ignorable(best) or decided)
        if offline or not line_fits:
            return replace(self.outcome(best, self.attempts.draft(best.line)), found=line_fits)
        return self.search(itertools.chain([best], candidates))

    def completed(self, offline: bool) -> tuple[Survey, Ranking]:
        """Return the survey with what a check needs and its URLs pinned, and the full ranking."""
        read, state = self.survey, self.old and self.old.state
        for module in state.supplied if state else ():
            read = read.supplying(module)
        # Otherwise the shell would find a pytest outside the environment, and test that one.
        if re.search(r"\bpy\.?test\b", self.options.check or ""):
            read = read.supplying("pytest")
        fetched: list[urls.Fetched] = []
        if not offline:
            before = state.wanted if state else ()
            pinned, fetched = urls.fetch_all(read.requirements, before, self.index.sources)
            read = replace(read, requirements=(*pinned,))
        index, fetched = (None, []) if self.options.no_deps else (self.index, fetched)
        uses, floors = read.code.uses, read.floors()
        return read, Ranking(self.catalog, uses, read.requirements, index, fetched, floors)

    def search(self, candidates: Iterator[Fit]) -> Outcome:
        """Try the lines in turn, skipping those that an earlier failure rules out."""
        jax = api.load()
        allowed, failures = jax.every, list[Rejected]()
        for fit in candidates:
            if release_sets.without(jax.bit(fit.line), allowed):
                continue
            try:
                return self.finish(fit, self.attempts.on(fit))
            except Rejected as rejected:
                failures.append(rejected)
            output = failures[-1].output
            for each in explain(output, fit.line) if output else ():
                lasting = self.same_on_every_line(each.package)
                if lasting and each.severity == "error" and any(each.jax):
                    allowed &= releases_for(each)
            unjudged = not self.options.check and len(failures) >= check_failure.PATIENCE
            if unjudged or check_failure.hopeless(failures):
                break
        raise check_failure.of_all(self.attempts.tried, failures)

    def same_on_every_line(self, package: str | None) -> bool:
        """Whether code is the repository's own, or a pinned package's, which no line changes."""
        pinned = {each.name for each in self.survey.requirements if "==" in each.specifier}
        return not package or package in pinned

    def candidates(self) -> Iterator[Fit]:
        target, python = full_target(self.choices.target or "cpu"), self.choices.python
        if self.choices.line:
            yield self.ranking.fit(self.catalog.record(self.choices.line, target).line)
            return
        possible = [
            line
            for line in self.catalog.lines()
            for base in [self.catalog.record(line, "cpu")]
            if target in self.catalog.targets(line)
            and (not python or python in pythons.possible(base))
            and (not self.options.check or platforms.current() in base.platforms)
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
        known = {without_logins(each.text) for each in state.wanted}
        against = [*self.ranking.hard_conflicts(line), *filter(None, [self.ranking.pin])]
        failing = {fault.symbol for fault in self.ranking.fit(line).here}
        return {without_logins(x.text) for x in against} <= known and failing <= {*state.tolerated}

    def unchanged(self) -> Outcome | None:
        """Return the outcome for a project whose lock can stay as it is, if this is one."""
        old, sources = self.old, self.index.sources
        if not old or old.state.inputs not in (self.inputs, self.inputs_with_secrets):
            return None
        if logins.removed(old.state).added != self.added:
            return None
        if not self.offline and urls.any_recovered(self.survey.requirements, old.state, sources):
            return None
        record = old.record(self.choices.target or "cpu")
        fetchable = folder.with_secrets(old, self.root).state.addresses
        if self.options.check and not self.attempts.passes(record, fetchable):
            return None
        if not self.options.dry_run:
            # This repairs a generated file that was edited or lost, and takes out a stored secret.
            folder.write(self.root, replace(old, state=replace(old.state, inputs=self.inputs)))
        fit = self.ranking.fit(record.line)
        reasons = [Reason("It is locked there, and nothing has changed."), *fit.reasons()]
        kept = Draft(old.records["cpu"], old.state.wanted, old.state.terms)
        return self.outcome(fit, kept, reasons)

    def outcome(self, fit: Fit, draft: Draft, reasons: list[Reason] | None = None) -> Outcome:
        target, note = self.survey.target(self.catalog, fit.line)
        if self.choices.target:
            target, note = full_target(self.choices.target), None
        notes = [*self.survey.code.unread, *filter(None, [note]), *draft.notes]
        writing = bool(reasons or draft.resolution) and not self.options.dry_run
        if self.stored_secret and not writing:
            notes.append(logins.STILL_STORED)
        else:
            notes += logins.notes(draft.wanted, was_stored=self.stored_secret)
        if not fit.fits and self.ranking.is_ignorable(fit):
            notes.append("No line suits all of the code. What fails here seems not to be needed.")
        solved = draft.resolution.versions if draft.resolution else ()
        if modules := self.survey.undeclared([*solved, *draft.base.first.versions]):
            listed = ", ".join(modules[:20])
            notes.append(f"Imported, and not declared: {listed}. `jaxlock add` adds a package.")
        if not reasons and self.stays(fit.line):
            reasons = [Reason("It is locked there, and nothing new rules that out.")]
            reasons += fit.reasons()
        reasons = reasons or self.ranking.reasons(fit)
        return Outcome(fit, reasons, draft, target, notes, self.attempts.tried)

    def finish(self, fit: Fit, draft: Draft) -> Outcome:
        """Lock every target with the draft's versions, and write the project."""
        outcome = self.outcome(fit, draft)
        if self.options.dry_run or not draft.resolution:
            return outcome
        only = self.choices.target and ("cpu", outcome.target)
        targets = [t for t in self.catalog.targets(fit.line) if not only or t in only]
        bases = {target: self.catalog.record(fit.line, target) for target in targets}
        before = self.old.records if self.old and self.old.state.terms.line == fit.line else {}
        say(f"Locking {', '.join(targets)}")
        versions = draft.resolution.versions
        made, notes = records.everywhere(draft.terms, bases.values(), versions, self.index, before)
        if "cpu" not in made or (only and outcome.target not in made):
            self.attempts.note(fit.line, " ".join(notes))
            raise Rejected(" ".join(notes))
        for target, changes in records.moved(bases, made).items():
            if nvidia := ", ".join(change for change in changes if change.startswith("nvidia")):
                notes.append(f"To suit the project, {target} has {nvidia}. {_SMOKE_IT}")
        state = State(
            terms=draft.terms,
            targets=tuple(made),
            inputs=self.inputs,
            target=outcome.target if outcome.target in made else None,
            choices=schema.plain(self.choices),
            lists=self.lists,
            added=self.added,
            addresses=draft.resolution.addresses,
            wanted=draft.wanted,
            supplied=self.survey.supplied,
            tolerated=tuple(sorted({fault.symbol for fault in fit.here})),
        )
        folder.write(self.root, Project(state, made))
        return replace(outcome, notes=[*outcome.notes, *notes], written=True)
