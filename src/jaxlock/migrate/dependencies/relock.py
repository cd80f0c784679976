"""Locks a repository before a migration and after it, and moves its pins to where the lock is."""

import contextlib
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from jaxlock.any_release import ReleaseCatalog
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.catalog import Catalog, full_target
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.migrate.dependencies import spelling, tables
from jaxlock.migrate.dependencies.pins import Pins
from jaxlock.migrate.dependencies.plan import Move, Plan
from jaxlock.migrate.dependencies.verdicts import Evidence
from jaxlock.project import attempts, staleness
from jaxlock.project.check_failure import NoLineWorks
from jaxlock.project.lock import Locked, LockOptions, lock
from jaxlock.project.read.survey import Survey
from jaxlock.project.requirements import Requirements, read_requirements
from jaxlock.project.settle import Choices, Settlement
from jaxlock.project.solve import guest_versions, pythons, relaxation, start
from jaxlock.project.store.state import Project, State
from jaxlock.record import Record
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.refusal import Refused
from jaxlock.registry.sources import Sources
from jaxlock.requirement import Requirement, parse
from jaxlock.resolve.messages import Conflict
from jaxlock.trial.runner import Command, NoVerdict

#: How often the files may move to where the lock is, before what still differs is reported.
_MOST_ROUNDS = 4


def lock_before(check: Command, line: str | None, sources: Sources) -> Project:
    """Lock a repository that has no lock, on a line where its check passes."""
    try:
        requirements = read_requirements(check.root, None, choices=Choices(line, "cpu"))
        options = LockOptions(replace(check, folder=None))
        project = lock(requirements, None, None, sources, options).project
    except (UsageError, NoVerdict):
        raise
    except JaxlockError as error:
        raise JaxlockError(f"the check must pass before the move, but {error}", error.tip) from None
    assert project  # with a check, a line is found or an error is raised
    return project


class _WithoutBuilds(relaxation.Solver):
    """It leaves out what has no wheel, since a build runs the package's own code."""

    def run(self, accelerated: Record | None) -> Settlement:
        self.start = replace(self.start, terms=replace(self.start.terms, from_source=()))
        return super().run(accelerated)

    def relax_our_terms(self, plan: Settlement, conflict: Conflict) -> Settlement | None:
        skipped = [each.package for each in plan.wanted if each.role == "override"]
        if not (more := self.index.needing_source(conflict, plan.terms.cutoff, skipped)):
            return super().relax_our_terms(
                plan, replace(conflict, must_build=(), without_wheels={})
            )
        nowhere = [parse(f"{name} ; sys_platform == 'none'", "", role="override") for name in more]
        self.start = replace(self.start, wanted=(*self.start.wanted, *nowhere))
        return replace(plan, wanted=(*plan.wanted, *nowhere))


class Relock:
    def __init__(self, pins: Pins, index: PackageIndex) -> None:
        self.pins, self.index, self.line = pins, index, pins.line
        self._locks: dict[object, Locked] = {}
        self._smoked: dict[str, list[str]] = {}

    def read(self, state: State | None, scope: Sequence[Path] | None = None) -> Requirements:
        """Return the requirements as the plan has them, also where a file could not be edited."""
        pins = self.pins
        if state:
            added_to = {name: pins.on_the_command_line(x) for name, x in state.added_to.items()}
            added = pins.on_the_command_line(state.added)
            state = replace(state, added=added, added_to=added_to, choices=self._choices(state))
        edited = {each.path: each.content() for each in pins.code.edited()}
        root = pins.inventory.root
        read = read_requirements(root, state, added=pins.unplaced, edited=edited, scope=scope)
        unedited = {(each.file, each.text): pins.reworded[each] for each in pins.unedited}

        def as_planned(each: Requirement) -> Requirement:
            how = unedited.get((each.file, each.text))
            if not how or each.is_lines_own or each.left_out or each.name == "python":
                return each
            if how.is_removed:
                return each.without("`jaxlock migrate` took it out.")
            specifier = f"=={how.version}" if how.specifier is None else how.specifier
            moved = replace(each, name=how.name or each.name, address=None)
            return moved.changed(
                f"`jaxlock migrate` moved it to {spelling.reworded(each, how)}.", specifier
            )

        survey = replace(read.survey, requirements=(*map(as_planned, read.survey.requirements),))
        # The lock keeps its Python by itself, so this one is not stored as the user's choice.
        choices = replace(read.choices, python=pins.plan.python or read.choices.python)
        return replace(read, survey=survey, choices=choices)

    def _choices(self, state: State) -> dict[str, str]:
        """Return the user's overrides, as far as they make sense on the new line."""
        choices, line = dict(state.choices), self.line
        if choices.get("python") not in pythons.possible(self.pins.inventory.line):
            choices.pop("python", None)
        if "python" in choices and self.pins.plan.python:
            choices["python"] = self.pins.plan.python
        if line == state.terms.line:
            return choices
        choices.pop("cutoff", None)
        if "line" in choices:
            choices["line"] = line
        if full_target(choices.get("target", "cpu")) not in Catalog().targets(line):
            del choices["target"]
        return choices

    def settle(self, state: State | None, possible: Sequence[str]) -> Evidence:
        """Resolve the edited files for this machine, and move the pins that do not solve.

        It installs and builds nothing. Of the `possible` Pythons, a later one in the list is taken
        only if it saves a pin. Returns what that showed, or raises Conflict.
        """
        read = self.read(state, self.pins.inventory.paths)
        solved = [self._resolve(read, possible[0])]
        for python in possible[1:] if solved[0].lacks_wheels else ():
            with contextlib.suppress(Conflict):
                solved.append(self._resolve(read, python))
        best = min(solved, key=Settlement.loss)
        plan = self._following(read.survey, best, best.versions)
        if best is not solved[0]:
            plan = plan.on_python(best.terms.python, "for its wheels")
        self.pins.apply(plan)
        failing = ((n, tables.failure(n, v, self.line)) for n, v in best.versions.items())
        against = {name: judged.reason for name, judged in failing if judged}
        asked = {x.text: x for x in read.survey.requirements if x.goes_to_resolver}
        for each in (x for x in best.wanted if x.text in asked):
            if each.left_out or each.extras != asked[each.text].extras:
                against[each.package] = each.note
        return Evidence(after=best.versions, against=against)

    def _resolve(self, read: Requirements, python: str) -> Settlement:
        index, choices = self.index, replace(read.choices, python=python)
        base = ReleaseCatalog.using(index.sources).record(self.line, "cpu")
        first = start.unsolved(base, read.survey.requirements, choices, False)

        def needs_no_build(each: Requirement) -> bool:
            if each.address or not each.goes_to_resolver or each.role != "required":
                return not each.address
            with contextlib.suppress(Refused):
                return any(
                    x.wheel_for(first.system) for x in index.installable(each, first.system)[:1]
                )
            return False

        kept = itertools.compress(first.wanted, in_parallel(needs_no_build, first.wanted))
        first, preferred = guest_versions.apply(replace(first, wanted=(*kept,)), (), choices)
        return _WithoutBuilds(first, index, choices, {}, preferred).run(None)

    def _following(self, read: Survey, solved: Settlement, versions: Mapping[str, str]) -> Plan:
        """Return the plan with every pin that had to be relaxed at the version that was taken."""
        plan, moves, python = self.pins.plan, {}, solved.terms.python
        asked = {each.text: each for each in read.requirements}
        for each in solved.wanted:
            written, version = asked.get(each.text), versions.get(each.package)
            if not written or written.left_out or each.role == "optional" or each.address:
                continue
            lost_url = written.address and not each.unreachable
            differs = version and not each.left_out and (lost_url or not written.allows(version))
            move = plan.moves.get(each.package)
            if move and move.is_firm and (differs or each.left_out):
                raise JaxlockError(each.with_note)
            if version and differs and each.applies(solved.platform, python):
                why = each.note if each.note and not each.is_lines_own else "The lock needs that."
                moves[each.package] = Move(why, version)
        if not all(pythons.suits(x, python) for x in self.pins.inventory.of("python")):
            plan = plan if plan.python == python else plan.on_python(python, "as in the lock")
        return plan.moving(moves)

    def lock(self, old: Project, variables: Mapping[str, str]) -> Locked:
        """Lock the edited files. The plan follows the lock, so that the two agree afterwards."""
        for left in reversed(range(_MOST_ROUNDS)):
            plan = self.pins.plan
            try:
                locked = self._lock(replace(old.state, variables={**variables}), old)
            except NoLineWorks as error:
                if not left or not self._release(error.packages):
                    raise
                continue
            assert locked.project
            settlement = locked.settlement
            versions = locked.project.versions(settlement.platform)
            following = self._following(locked.survey, settlement, versions)
            if following == plan or not left:
                break
            self.pins.apply(following)
        return locked

    def _lock(self, state: State, old: Project) -> Locked:
        """Lock once for each set of requirements. Most edits of the code change none."""
        read = self.read(state)
        wanted = [replace(each, line=None) for each in read.survey.requirements]
        key = repr((wanted, [*read.survey.code.imports], read.choices, read.state))
        if key not in self._locks:
            with attempts.remembering_smoke_tests(self._smoked):
                self._locks[key] = lock(read, self.line, old, self.index.sources)
        locked = self._locks[key]
        assert locked.project
        placed = staleness.located(locked.project.state.wanted, read.survey.requirements)
        project = replace(locked.project, state=replace(locked.project.state, wanted=placed))
        return replace(locked, project=project, survey=read.survey)

    def _release(self, packages: Collection[str]) -> bool:
        """Move the pins that the smoke tests blame. Returns whether there was one to move."""
        plan, inventory, moves = self.pins.plan, self.pins.inventory, {}
        tested = inventory.line.first.python_packages
        firm = {name for name, move in plan.moves.items() if move.is_firm}
        for name in (x for x in packages if x in inventory.packages and x not in firm):
            each, version = inventory.packages[name], tested.get(name)
            with contextlib.suppress(IndexError):
                version = version or self.index.matching(replace(each, specifier=""))[0].version
                now = plan.moves[name].version if name in plan.moves else None
                if not each.is_lines_own and now != version and (now or not each.allows(version)):
                    moves[name] = Move("With its pin, the line's libraries fail.", version)
        self.pins.apply(plan.moving(moves))
        return bool(moves)
