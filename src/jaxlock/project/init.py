"""Finds a repository's line, best first, and locks it there."""

import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import api, platforms, schema
from jaxlock.catalog import Catalog, full_target
from jaxlock.console import say
from jaxlock.credentials import without_logins, without_secrets
from jaxlock.diagnosis.explain import explain
from jaxlock.diagnosis.remedy import releases_for
from jaxlock.errors import UsageError
from jaxlock.project import addresses, failure, folder, logins, records, settle, survey, tree
from jaxlock.project.attempt import Attempts
from jaxlock.project.failure import Rejected
from jaxlock.project.fit import Fit, Reason
from jaxlock.project.folder import Project, State
from jaxlock.project.library import Fault, Registry
from jaxlock.project.ranking import Ranking
from jaxlock.project.settle import Choices, Settlement
from jaxlock.registry.sources import Sources


@dataclass(frozen=True)
class Options:
    choices: Choices = field(default_factory=Choices)
    lists: Sequence[Path] = ()
    extra: Sequence[str] = ()
    check: str | None = None
    timeout: float = 1800
    dry_run: bool = False
    no_deps: bool = False


@dataclass(frozen=True)
class Outcome:
    fit: Fit
    reasons: list[Reason]
    settlement: Settlement
    target: str | None
    notes: list[str]
    tried: list[tuple[str, str]]
    found: bool = True
    """False when no line fits, and `fit` is only the nearest."""
    written: bool = False


def init(root: Path, options: Options, sources: Sources) -> Outcome:
    if options.dry_run or not root.is_dir():
        return _Init(root, options, sources).run()
    with folder.claimed(root):
        return _Init(root, options, sources).run()


class _Init:
    def __init__(self, root: Path, options: Options, sources: Sources) -> None:
        self.root, self.options, self.catalog = root, options, Catalog()
        self.old = old = folder.read(root) if folder.exists(root) else None
        chosen = (old.state.choices if old else {}) | schema.plain(options.choices)
        self.choices = schema.load(Choices, chosen, folder.STATE)
        added = [*(old.state.added if old else ()), *options.extra]
        self.added = tuple(dict.fromkeys(map(without_secrets, added)))
        lists = options.lists or [root / name for name in (old.state.lists if old else ())]
        self.lists = tuple(tree.shown(path, root) for path in lists)
        self.survey = found = survey.survey(root, lists, [*dict.fromkeys(added)])
        # Not the places, so that moving code about is no change.
        asked = sorted({(w.text, w.role) for w in found.wanted if w.file != survey.COMMAND_LINE})
        uses = sorted({fault.symbol for fault in Fault.among(found.code.uses)})
        # A weak password could be guessed from a digest of it. A project that still holds one
        # has such a digest, and is otherwise unchanged if that matches.
        self.inputs, self.inputs_with_secrets = (
            hashlib.sha256(repr((rows, uses, self.choices)).encode()).hexdigest()
            for rows in (sorted({(without_secrets(text), role) for text, role in asked}), asked)
        )
        self.stored_secret = bool(old and logins.held_by(old.state))
        self.registry = registry = Registry(sources)
        self.ranking = Ranking(self.catalog, found.code.uses, found.wanted, None)
        how = options.check, options.timeout, not options.dry_run
        self.attempts = Attempts(root, found, self.choices, registry, old, *how)

    def run(self) -> Outcome:
        if unchanged := self.unchanged():
            return unchanged
        options = self.options
        offline = options.dry_run and options.no_deps and not options.check
        self.complete(offline)
        candidates = self.candidates()
        best = next(candidates)
        decided = self.choices.line or options.check or self.stays(best.line)
        stuck = not (best.fits or self.ranking.excuses(best) or decided)
        if stuck or offline:
            return replace(self.outcome(best, self.attempts.offline(best.line)), found=not stuck)
        return self.search(itertools.chain([best], candidates))

    def complete(self, offline: bool) -> None:
        """Add what a check needs, fetch what has an address, and rank the lines with both."""
        found, state = self.survey, self.old and self.old.state
        for module in state.supplied if state else ():
            found.supply(module)
        # Or the shell would find a pytest outside the environment, and test that one.
        if re.search(r"\bpy\.?test\b", self.options.check or ""):
            found.supply("pytest")
        fetched: list[addresses.Fetched] = []
        if not offline:
            before = state.wanted if state else ()
            found.wanted[:], fetched = addresses.reached(
                found.wanted, before, self.registry.sources
            )
        registry, fetched = (None, []) if self.options.no_deps else (self.registry, fetched)
        self.ranking = Ranking(
            self.catalog, found.code.uses, found.wanted, registry, fetched, found.floors()
        )

    def search(self, candidates: Iterator[Fit]) -> Outcome:
        index = api.load()
        allowed, failures = index.every, list[Rejected]()
        for fit in (fit for fit in candidates if not index.bit(fit.line) & ~allowed):
            try:
                return self.finish(fit, self.attempts.on(fit))
            except Rejected as rejected:
                failures.append(rejected)
            output = failures[-1].output
            for finding in explain(output, fit.line) if output else ():
                # Another line takes another release of a library, which may not make that use.
                if finding.severity == "error" and any(finding.jax) and self.fixed(finding.package):
                    allowed &= releases_for(finding)
            unjudged = not self.options.check and len(failures) >= failure.PATIENCE
            if unjudged or failure.hopeless(failures):
                break
        raise failure.of_all(self.attempts.tried, failures)

    def fixed(self, package: str | None) -> bool:
        """Whether a use is the same on every line: the repository's own, or a pinned package's."""
        return not package or any(
            w.name == package and "==" in w.specifier for w in self.survey.wanted
        )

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
            and (not python or python in settle.pythons(base))
            and (not self.options.check or platforms.current() in base.platforms)
        ]
        if not possible:
            raise UsageError(
                f"no line has the target {target}" + f" with Python {python}" * bool(python),
                "`jaxlock list` shows what there is.",
            )
        staying = [*filter(self.stays, possible)]
        yield from map(self.ranking.fit, staying)
        yield from self.ranking.candidates([line for line in possible if line not in staying])

    def stays(self, line: str) -> bool:
        """Whether it is locked there already, and nothing that is new speaks against that."""
        if not self.old or (state := self.old.state).terms.line != line:
            return False
        known = {without_logins(each.text) for each in state.wanted}
        against = [*self.ranking.objections(line), *filter(None, [self.ranking.pin])]
        failing = {fault.symbol for fault in self.ranking.fit(line).here}
        objections = {without_logins(each.text) for each in against}
        return objections <= known and failing <= {*state.tolerated}

    def unchanged(self) -> Outcome | None:
        old = self.old
        if not old or old.state.inputs not in (self.inputs, self.inputs_with_secrets):
            return None
        if logins.removed(old.state).added != self.added:
            return None
        online = not (self.options.dry_run and self.options.no_deps)
        if online and addresses.recovered(
            self.survey.wanted, old.state.wanted, self.registry.sources
        ):
            return None
        record = old.record(self.choices.target or "cpu")
        fetchable = folder.with_secrets(old, self.root).state.addresses
        if self.options.check and not self.attempts.passes(record, fetchable):
            return None
        if not self.options.dry_run:
            # This mends a generated file that was edited or lost, and takes out a stored secret.
            folder.write(self.root, replace(old, state=replace(old.state, inputs=self.inputs)))
        fit = self.ranking.fit(record.line)
        kept = Settlement(old.records["cpu"], [*old.state.wanted], old.state.terms)
        reasons = [Reason("It is locked there, and nothing has changed."), *fit.reasons()]
        return self.outcome(fit, kept, reasons)

    def outcome(self, fit: Fit, found: Settlement, reasons: list[Reason] | None = None) -> Outcome:
        target, note = self.survey.target(self.catalog, fit.line)
        if self.choices.target:
            target, note = full_target(self.choices.target), None
        notes = [*self.survey.code.unread, *filter(None, [note]), *found.notes]
        writing = bool(reasons or found.resolution) and not self.options.dry_run
        if self.stored_secret and not writing:
            notes.append(logins.STILL_STORED)
        else:
            notes += logins.notes(found.wanted, was_stored=self.stored_secret)
        if not fit.fits and self.ranking.excuses(fit):
            notes.append("No line suits all of the code. What fails here seems not to be needed.")
        solved = found.resolution.versions if found.resolution else ()
        if modules := self.survey.undeclared([*solved, *found.base.first.versions]):
            listed = ", ".join(modules[:20])
            notes.append(f"Imported, and not declared: {listed}. `jaxlock add` adds a package.")
        if not reasons and self.stays(fit.line):
            reasons = [
                Reason("It is locked there, and nothing new rules that out."),
                *fit.reasons(),
            ]
        reasons = reasons or self.ranking.reasons(fit)
        return Outcome(fit, reasons, found, target, notes, self.attempts.tried)

    def finish(self, fit: Fit, found: Settlement) -> Outcome:
        outcome = self.outcome(fit, found)
        if self.options.dry_run or not found.resolution:
            return outcome
        only = self.choices.target and ("cpu", outcome.target)
        targets = [t for t in self.catalog.targets(fit.line) if not only or t in only]
        bases = {target: self.catalog.record(fit.line, target) for target in targets}
        previous = self.old.records if self.old and self.old.state.terms.line == fit.line else {}
        say(f"Locking {', '.join(targets)}")
        made, notes = records.everywhere(
            found.terms, bases.values(), found.resolution.versions, self.registry, previous
        )
        if "cpu" not in made or (only and outcome.target not in made):
            self.attempts.note(fit.line, " ".join(notes))
            raise Rejected(" ".join(notes))
        for target, changes in records.moved(bases, made).items():
            if nvidia := ", ".join(change for change in changes if change.startswith("nvidia")):
                notes.append(
                    f"To suit the project, {target} has {nvidia}. Run `jaxlock smoke` on it."
                )
        state = State(
            found.terms,
            tuple(made),
            self.inputs,
            outcome.target if outcome.target in made else None,
            schema.plain(self.choices),
            self.lists,
            self.added,
            found.resolution.addresses,
            tuple(found.wanted),
            tuple(self.survey.supplied),
            tuple(sorted({fault.symbol for fault in fit.here})),
        )
        folder.write(self.root, Project(state, made))
        return replace(outcome, notes=[*outcome.notes, *notes], written=True)
