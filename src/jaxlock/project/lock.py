"""Locks a repository's requirements on the best line that works. It touches no user file."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from jaxlock import api
from jaxlock._util.console import say
from jaxlock.any_release import ReleaseCatalog
from jaxlock.api import release_sets
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.project import changes, check_failure, staleness
from jaxlock.project.attempts import Attempts
from jaxlock.project.changes import Change
from jaxlock.project.check_failure import Rejected
from jaxlock.project.line_choice import LineChoice
from jaxlock.project.rank import gaps
from jaxlock.project.rank.fit import Fit
from jaxlock.project.read.survey import Survey
from jaxlock.project.requirements import Requirements
from jaxlock.project.settle import Choices, Settlement
from jaxlock.project.solve import patching, records, relaxation, start, undated, urls
from jaxlock.project.store import logins
from jaxlock.project.store.state import Project, State
from jaxlock.record import Record
from jaxlock.registry.sources import Sources
from jaxlock.requirement import Requirement
from jaxlock.trial.runner import Command, Trials


@dataclass(frozen=True)
class LockOptions:
    check: Command | None = None
    """A command that must pass on the line."""
    dry_run: bool = False
    """Run no smoke tests, and stop once the versions are known."""
    no_deps: bool = False
    """Do not read the dependencies' source. With `dry_run` and no check, nothing is fetched."""
    versions_only: bool = False
    """Stop once the versions are known and tested, since another tool will find the files."""
    earlier_line: str | None = None
    """The line that another tool's settings have. It is kept if it still suits the repository."""


@dataclass(frozen=True)
class Locked:
    fit: Fit
    settlement: Settlement
    survey: Survey
    """The repository, with its URLs pinned and with any package that the check needed."""
    choice: LineChoice
    tried: list[tuple[str, str]]
    """Each line that was tried, with what happened there."""
    found: bool = True
    """Whether a line fits. If none does, `fit` is only the nearest."""
    project: Project | None = None
    """The lock to write. None if no line fits, or if the options stop at the versions."""
    is_unchanged: bool = False
    """Whether that is the previous lock, which was made from the same requirements."""
    notes: list[str] = field(default_factory=list)
    """Those that are not among the reasons of `lacks`."""
    lacks: list[gaps.Gap] = field(default_factory=list)
    """The line's targets and platforms on which the requirements do not solve."""

    def changes_since(self, previous: Project) -> list[Change]:
        """Return how its versions differ from those of an earlier lock, if it has any versions."""
        plan = self.settlement
        before = previous.versions(plan.platform)
        if not previous.records:  # what could be read of a damaged lock is of all its platforms
            if self.project:
                return changes.between(before, self.project.latest_versions())
            before = {name: version for name, version in before.items() if name in plan.versions}
        if self.project:
            return changes.between(before, self.project.versions(plan.platform))
        return changes.between(before, plan.from_conda() | plan.versions) if plan.versions else []


def lock(
    requirements: Requirements,
    line: str | None,
    previous: Project | None,
    sources: Sources,
    options: LockOptions | None = None,
) -> Locked:
    """Solve the requirements on this line or, with none, on the best one. Raises if none works.

    The versions of the `previous` lock are kept where they can be. `line` is not remembered as an
    override, unlike the one in the requirements' choices.
    """
    if previous and not all(patch.built for patch in previous.patches):
        previous = patching.with_their_requirements(previous, sources)
    locking = _Locking(requirements, line, previous, sources, options or LockOptions())
    if previous and not line and locking.can_keep(previous):
        state = logins.removed(previous.state)
        wanted = staleness.located(state.wanted, requirements.survey.requirements)
        fit = locking.choice.ranking.fit(state.terms.line)
        result = locking.result(fit, Settlement(previous.records["cpu"], wanted, state.terms))
        now = requirements.state
        state = replace(previous.state, exports=now.exports, no_dev=now.no_dev)
        return replace(result, project=replace(previous, state=state), is_unchanged=True)
    return locking.solve()


def lock_as_declared(
    wanted: Sequence[Requirement],
    held: Sequence[Requirement],
    bases: Sequence[Record],
    index: PackageIndex,
) -> tuple[Record, Settlement]:
    """Lock requirements on one release for this machine, and relax only what does not solve.

    Unlike `lock`, it neither avoids releases that are known to fail nor runs the smoke tests, so a
    search for a failure can use it. The `held` ones start from their pins, whatever the line has.
    All the line's libraries come too, since the command may be a script that declares nothing.
    """
    first = start.unsolved(bases[0], wanted, Choices(), keep_failing_pins=True)
    terms = replace(first.terms, whole_line=True)
    first = replace(first, wanted=(*first.wanted, *held), terms=terms)
    settlement = relaxation.Solver(first, index, Choices(), {}, {}).run(None)
    return records.for_one_platform(settlement, bases, index), settlement


class _Locking:
    def __init__(
        self,
        requirements: Requirements,
        line: str | None,
        previous: Project | None,
        sources: Sources,
        options: LockOptions,
    ) -> None:
        self.requirements, self.previous, self.options = requirements, previous, options
        self.catalog, self.index = ReleaseCatalog.using(sources), PackageIndex(sources)
        self.offline = options.dry_run and options.no_deps
        state = previous.state if previous else None
        self.choice = LineChoice(
            self.catalog, requirements, line, state, options.earlier_line, not self.offline
        )
        trials = Trials(options.check) if options.check else None
        survey, choices = requirements.survey, requirements.choices
        self.attempts = Attempts(
            survey,
            choices,
            self.index,
            previous,
            self.catalog,
            trials,
            not options.dry_run,
            requirements.state.removed,
        )

    def result(self, fit: Fit, settlement: Settlement) -> Locked:
        return Locked(fit, settlement, self.attempts.survey, self.choice, self.attempts.tried)

    def can_keep(self, previous: Project) -> bool:
        """Return whether the previous lock can stay as it is. Any check must pass on it."""
        state, wanted, sources = previous.state, self.requirements, self.index.sources
        if not staleness.is_locked(wanted, previous) or _build_rules_differ(previous, sources):
            return False
        if not all(patch.built for patch in previous.patches):
            return False
        if any(
            x.symbol not in state.tolerated for x in self.choice.ranking.fit(state.terms.line).here
        ):
            return False
        if not self.offline and urls.any_recovered(wanted.survey.requirements, state, sources):
            return False
        record = previous.record(wanted.choices.target or "cpu", state.sets)
        return not self.options.check or self.attempts.passes(record, state.urls(state.sets))

    def solve(self) -> Locked:
        check, choice, survey = self.options.check, self.choice, self.attempts.survey
        offline = self.offline and not check
        choice.consider_exact_pin(may_draft=not offline)
        if check and check.runs_pytest:
            survey = survey.supplying("pytest")
        fetched: list[urls.Fetched] = []
        if not offline:
            before = self.previous.state.wanted if self.previous else ()
            pinned, fetched = urls.fetch_all(survey.requirements, before, self.index.sources)
            survey = replace(survey, requirements=(*pinned,))
        self.attempts.survey = survey
        index, fetched = (None, []) if self.options.no_deps else (self.index, fetched)
        choice.rank_fully(survey, index, fetched)
        best = next(
            candidates := map(self.as_patched, choice.candidates(must_run_here=bool(check)))
        )
        is_decided = choice.only_line or check or choice.stays_on(best.line)
        found = bool(best.fits or choice.ranking.is_ignorable(best) or is_decided)
        if offline or not found:
            return replace(self.result(best, self.attempts.unsolved(best.line)), found=found)
        return self.try_in_turn(itertools.chain([best], candidates))

    def as_patched(self, fit: Fit) -> Fit:
        """Return a fit without the faults that were found in releases before their patches."""
        if not (old := self.attempts.locked_on(fit.line)) or not old.patches:
            return fit
        asked = [x for x in self.attempts.survey.requirements if x.role != "optional"]
        staying = {
            name: version
            for name, version in patching.repaired(old)
            if all(each.allows(version) for each in asked if each.name == name)
        }
        # A measured fault names the package, and one that is found in its source names the release.
        cured = {*staying, *(f"{x.name} {x.version}" for x in old.patches if x.name in staying)}
        return replace(fit, faults=tuple(x for x in fit.faults if x.package not in cured))

    def try_in_turn(self, candidates: Iterator[Fit]) -> Locked:
        """Return the first line that works, skipping those that an earlier failure rules out."""
        jax, attempts = api.load(), self.attempts
        allowed, failures = jax.every, list[Rejected]()
        for fit in candidates:
            if release_sets.without(jax.bit(fit.line), allowed):
                continue
            if attempts.newest_python and not attempts.possible_pythons(fit.line):
                continue
            try:
                return self.lock_targets(fit, attempts.on(fit))
            except Rejected as rejected:
                failures.append(rejected)
            # The repository's own code and a pinned package's are the same on every line.
            pinned = {x.name for x in attempts.survey.requirements if "==" in x.specifier}
            for package, releases in failures[-1].releases_that_work():
                if not package or package in pinned:
                    allowed &= releases
            is_enough = not self.options.check and len(failures) >= check_failure.PATIENCE
            if is_enough or check_failure.hopeless(failures):
                break
        raise check_failure.no_line_works(attempts.tried, failures)

    def lock_targets(self, fit: Fit, settlement: Settlement) -> Locked:
        """Find the files of the settled versions for every target. Raises Rejected if it cannot."""
        attempts, choices = self.attempts, self.requirements.choices
        if self.options.dry_run or self.options.versions_only:
            with_no_date = attempts.undated(settlement)
            return self.result(fit, undated.exempting(settlement, with_no_date, choices))
        chosen = choices.target
        target, _ = attempts.survey.target(self.catalog, fit.line, chosen)
        targets = [t for t in self.catalog.targets(fit.line) if not chosen or t in ("cpu", target)]
        say(f"Locking {', '.join(targets)}")
        bases, unsupplied = attempts.bases(fit.line, targets)
        state, old = self.state(fit, settlement, target), attempts.locked_on(fit.line)
        project, notes = records.lock_project(
            state, bases.values(), settlement.versions, self.index, old
        )
        made, notes = project.records, [*notes, *unsupplied]
        sets_fail = any(state.sets.values()) and "cpu" not in project.optional
        if "cpu" not in made or sets_fail or (chosen and target not in made):
            attempts.note(fit.line, " ".join(notes))
            raise Rejected(" ".join(notes), unlockable={*targets} - {*made})
        with_no_date = attempts.undated(settlement, project.whole().values(), bases.values())
        settlement = undated.exempting(settlement, with_no_date, choices)
        terms = replace(project.state.terms, undated=settlement.terms.undated)
        project = replace(project, state=replace(project.state, terms=terms))
        lacks = gaps.in_lock(targets, bases["cpu"], made, notes)
        notes = [] if lacks else notes
        for name, moved in records.moved(bases, made).items():
            if nvidia := ", ".join(each for each in moved if each.startswith("nvidia")):
                notes.append(f"The project moves {name} to {nvidia}. Test it with `jaxlock smoke`.")
        offered = self.previous.patches if self.previous else ()
        project = patching.locked(project, offered, self.index.sources)
        notes += patching.notes_on_dropped(project)
        return replace(self.result(fit, settlement), project=project, notes=notes, lacks=lacks)

    def state(self, fit: Fit, settlement: Settlement, target: str | None) -> State:
        assert settlement.resolution
        active = [each for _, each in settlement.active()]
        optional = {x.name for x in active if x.sets} - {x.name for x in active if not x.sets}
        failing = self.choice.ranking.fit(fit.line).here  # with those that a patch has cured
        at_urls = settlement.resolution.addresses.items()
        return replace(
            self.requirements.state,
            terms=settlement.terms,
            target=target,
            addresses={name: url for name, url in at_urls if name not in optional},
            optional_addresses={name: url for name, url in at_urls if name in optional},
            supplied=self.attempts.survey.supplied,
            tolerated=tuple(sorted({fault.symbol for fault in failing})),
            no_build=self.index.sources.no_build,
        ).asking_for(settlement.wanted)


def _build_rules_differ(project: Project, sources: Sources) -> bool:
    """Return whether a lock builds what --no-build now forbids, or lacks what it now allows."""
    state = project.state
    built = [*project.whole()["cpu"].request.from_source, *state.urls(state.sets)]
    may_gain = state.no_build and any(each.note for each in state.wanted)
    differs = state.no_build != sources.no_build
    return differs and bool(may_gain or not all(map(sources.may_build, built)))
