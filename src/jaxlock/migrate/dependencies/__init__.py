"""Moves the dependencies to the new line, locks them, and gives each a verdict."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from jaxlock import platforms
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError
from jaxlock.migrate.code import Code
from jaxlock.migrate.dependencies import agreement, planning, releases, tables
from jaxlock.migrate.dependencies.inventory import Inventory
from jaxlock.migrate.dependencies.pins import Pins
from jaxlock.migrate.dependencies.plan import Plan
from jaxlock.migrate.dependencies.relock import Relock
from jaxlock.migrate.dependencies.repairs import Proposals, suspects
from jaxlock.migrate.dependencies.verdicts import Evidence, Verdicts
from jaxlock.migrate.repair import Repair
from jaxlock.migrate.report import MigrationReport, Remaining, Skipped
from jaxlock.project import changes
from jaxlock.project.lock import Locked
from jaxlock.project.rank.fit import Reason
from jaxlock.project.rank.ranking import caps
from jaxlock.project.read import well_known
from jaxlock.project.solve import patching
from jaxlock.project.store import FOLDER
from jaxlock.project.store.state import Project, State
from jaxlock.record import name_in, normalise
from jaxlock.registry.sources import Sources
from jaxlock.requirement import Requirement
from jaxlock.resolve.messages import Conflict
from jaxlock.trial.blame import Blame
from jaxlock.trial.result import Run


class Dependencies:
    """Fills in a report's `pins`, `changes` and `dependencies`, and edits the user's pins."""

    def __init__(
        self, code: Code, report: MigrationReport, state: State | None, sources: Sources
    ) -> None:
        self.code, self.report, self.state, self.sources = code, report, state, sources
        self.inventory, self.index = Inventory(code, state), PackageIndex(sources)
        self.requirements = self.inventory.requirements
        self.pins = Pins(self.inventory)
        self._relock = Relock(self.pins, self.index)
        chosen = state.choices.get("python") if state else None
        self._pythons = planning.possible_pythons(self.inventory, chosen)
        self._evidence = Evidence()
        self._locked: Locked | None = None
        self._settled: list[Plan] = []
        self._before: dict[str, str] = {}
        self._had: list[str] = []
        """The packages of the old lock, with those at URLs."""
        self._stays = False
        """Whether the project is locked on the new line already."""

    @property
    def versions(self) -> dict[str, str]:
        """The versions to which pins have moved, and Python's if one was chosen."""
        python = self.pins.plan.python
        return self.pins.versions() | ({"python": python} if python else {})

    def stated(self) -> Sequence[Requirement]:
        """Return the requirements from which the latest lock was made."""
        return self._locked.survey.requirements if self._locked else self.requirements

    def move(self, old: Project | None, will_lock: bool) -> None:
        """Move the pins that rule out the new line. `old` is None for bare files with no check."""
        inventory, origin = self.inventory, self.report.origin
        is_on_line = self.report.to == origin
        self._stays = bool(old and old.state.terms.line == self.report.to)
        self._before = old.versions(platforms.current()) if old else {}
        self._had = [*self._before, *(old.state.urls(old.state.sets) if old else ())]
        if old and self._stays:
            self._pythons = [old.state.terms.python]
        may_patch = bool(self.state) and self.code.scope.contains(inventory.root / FOLDER)
        plan = tables.with_guests(tables.of_the_line(inventory), inventory, may_patch, is_on_line)
        plan = planning.on_python(plan, inventory, self._pythons)
        if origin and not is_on_line:
            plan = plan.moving(dict(tables.no_longer_brought(inventory, origin)))
            plan = plan if old else tables.with_the_lines_pins(plan, inventory)
        if old and self._stays:
            self.pins.apply(planning.as_locked(plan, inventory, old))
            return
        plan = tables.tested_with_the_line(tables.beside_cuda(plan, inventory), inventory)
        self.pins.apply(plan)
        try:
            self._ask_the_index(may_import=bool(old), must_answer=will_lock)
        except JaxlockError as error:
            if will_lock:
                raise
            self._evidence = Evidence(unexamined="The index could not be used")
            self.report.notes.append(f"Some dependencies were not judged: {error}")
        plan = self.pins.plan
        own = dict(planning.for_own_imports(inventory, plan.python or self._pythons[0]))
        self.pins.apply(plan.moving({**own, **plan.moves}))

    def _ask_the_index(self, may_import: bool, must_answer: bool) -> None:
        plan, inventory, index = self.pins.plan, self.inventory, self.index
        capped = [each for each in inventory.main if caps(each) and not each.is_lines_own]
        capped = [each for each in capped if each.name != "python"]
        if not (planning.not_judged(plan, inventory) or capped[not may_import :]):
            return
        if not must_answer and (silence := releases.silence_of(index)):
            self._evidence = Evidence(unexamined=silence)
            return
        if may_import:
            plan, warnings = planning.by_importing(plan, inventory, index)
            self.report.notes += warnings
        self.pins.apply(planning.by_the_index(plan, inventory, index, self._pythons))
        if any(not each.is_lines_own and each.name != "python" for each in inventory.main):
            self._evidence = self._settle()

    def _settle(self) -> Evidence:
        """Move the pins that do not solve together. That is much quicker than a lock."""
        first = self.pins.plan.python or self._pythons[0]
        older = self._pythons[self._pythons.index(first) + 1 :] if first in self._pythons else []
        evidence = self._relock.settle(self.state, [first, *older])
        self._settled.append(self.pins.plan)
        return evidence

    def lock(self, old: Project) -> Project:
        """Return the lock for the files as they are edited now. It is called after each repair."""
        plan, is_alike = self.pins.plan, self.report.variables == old.state.variables
        is_edited = self.code.edited() or self.pins.report or self.pins.unplaced or self._locked
        if self._stays and is_alike and not is_edited:
            return old
        if plan not in self._settled and any(move.is_firm for move in plan.moves.values()):
            with contextlib.suppress(Conflict):  # the lock then says which package causes it
                self._settle()
        self._locked = self._relock.lock(old, self.report.variables)
        assert self._locked.project
        return self._locked.project

    def blamed(self, run: Run, env: Environment) -> list[str]:
        """Return the dependencies in whose code a run failed, the likeliest culprit first."""
        blame = Blame(run, env.importable())
        if module := blame.missing_module:
            absent = (name for name in self._left_out() if name not in blame.versions)
            if found := [x for x in absent if well_known.supplies(x, module.partition(".")[0])]:
                return found

        def came_or_moved(name: str) -> bool:
            """A package that stayed is likelier to be out of date than the one that it calls."""
            return self._before.get(name) != blame.versions[name]

        return sorted(suspects(blame, self.inventory), key=came_or_moved)

    def blocking(self, new: Project) -> list[str]:
        """Return the dependencies that are known to fail on the line, or that the lock left out."""
        return [*self._known_to_fail(new)]

    def _known_to_fail(self, new: Project) -> dict[str, str]:
        versions, repaired = new.versions(platforms.current()), patching.repaired(new)
        found = {name: why for name, why in self._left_out().items() if name not in versions}
        failing = {_package_of(x): x.message for x in self._reasons() if x.effect == "fails"}
        for name, version in (pair for pair in versions.items() if pair not in repaired):
            judged = self.pins.plan.judged.get(name)
            judged = judged if judged and judged.version == version else None
            judged = tables.failure(name, version, self.report.to) or judged
            if judged and judged.verdict == "blocks":
                found[name] = judged.reason
            elif name in failing:
                found[name] = failing[name]
        return found

    def _left_out(self) -> dict[str, str]:
        """Return the packages that the new lock cannot have, though the old one had them."""
        unmet = agreement.given_up(self._locked, self._had) if self._locked else []
        absent = (each for each in unmet if each.left_out)
        return {each.package: f"The lock leaves it out. {each.note}" for each in absent}

    def _still_left_out(self, new: Project) -> dict[str, str]:
        """Return the imported packages that the index has, and that no lock could take."""
        found, modules = {}, self.inventory.imports
        for each in (x for x in new.state.wanted if x.left_out and x.role == "required"):
            name = each.package
            is_absent = name not in new.latest_versions() and not each.is_lines_own
            is_imported = name and any(well_known.supplies(name, module) for module in modules)
            if is_absent and is_imported and self.inventory.is_declared(name):
                with contextlib.suppress(JaxlockError):
                    if not self.index.all_releases(name):
                        continue  # the user installs it in some other way
                found[name] = f"The lock leaves it out. {each.note}"
        return found

    def _reasons(self) -> list[Reason]:
        """Return what the source of the locked dependencies has against the line."""
        if not (locked := self._locked):
            return []
        every = locked.choice.reasons(locked.fit, locked.settlement.versions)
        return [each for each in every if each.package and each.symbol]

    def repairs(self, run: Run, old: Project, new: Project, env: Environment) -> Iterator[Repair]:
        """Yield the moves that may answer a failure on the new line, the likeliest first."""
        proposals = Proposals(self.pins.plan, self.inventory, self.index, old, new)
        return (self._repair(*each) for each in proposals.answering(Blame(run, env.importable())))

    def replacements(self, package: str, new: Project) -> Iterator[Repair]:
        """Yield the repairs that put another package in its place. They come after a patch."""
        wheels = new.whole()["cpu"].first.wheels
        needed = {normalise(name_in(each)) for wheel in wheels for each in wheel.requires}
        if package not in needed and (move := tables.replacement(package, self.report.to)):
            plan = self.pins.plan.moving({package: replace(move, is_firm=True)})
            yield self._repair(f"Replaced {package} by {move.replacement} {move.version}.", plan)

    def _repair(self, summary: str, plan: Plan) -> Repair:
        before, locked = self.pins.plan, self._locked

        def undo() -> None:
            self.pins.apply(before)
            self._locked = locked

        return Repair(summary, lambda: self.pins.apply(plan), undo)

    def conclude(
        self, old: Project | None, new: Project | None, failures: dict[str, str], ran: bool
    ) -> None:
        """Fill in the report, once the lock is final. `new` is None if nothing was locked.

        `failures` has the error of each dependency that still failed in a trial, and `ran` is
        whether the imports or the check passed on the new line.
        """
        report, pins, here = self.report, self.pins, platforms.current()
        new = new or (old if self._stays and not pins.report else None)
        evidence = replace(self._evidence, before=self._before)
        python = new.state.terms.python if new else pins.plan.python or self._pythons[0]
        if old and new:
            against = {
                name: f"It fails in the trial: {x.rstrip('.')}." for name, x in failures.items()
            }
            against |= {**self._still_left_out(new), **self._known_to_fail(new)}
            patched = {name for name, _ in patching.repaired(new)}
            evidence = Evidence(
                self._before, new.versions(here), [*new.records], ran, against, patched
            )
            self._describe_lock(old, new)
        verdicts = Verdicts(pins, evidence)
        report.pins, report.dependencies = pins.report, verdicts.all()
        report.unresolved += agreement.in_files(pins, is_locked=bool(self._locked))
        report.unresolved += [] if ran else agreement.with_python(pins, python)
        for each in [] if self._stays else verdicts.doubtful:
            stated = self.inventory.packages.get(each.name)
            reason = f"{each.name} is built on JAX, and may not work. {each.reason.rstrip('.')}"
            report.unresolved.append(Skipped(stated.place if stated else each.name, reason))
        report.notes += self._advice(python)

    def _advice(self, python: str) -> Iterator[str]:
        """Yield what the user has to know in order to install the new requirements."""
        pins = self.pins
        if pins.unplaced and not (self.state or self.inventory.main):
            yield f"No file lists the requirements. Also install {', '.join(pins.unplaced)}."
        yield from (
            f"{name} installs the new JAX, so it needs Python {python}. Check what it starts from."
            for name in dict.fromkeys(x.file for x in pins.reworded if x in self.inventory.scripted)
        )
        own = self.inventory.line.request.python
        if pins.plan.python not in (None, own) and not self._stays:
            reason = pins.plan.python_reason
            yield f"Use Python {python} in place of the line's {own}, {reason}."

    def _describe_lock(self, old: Project, new: Project) -> None:
        if not (locked := self._locked):
            return
        report, settlement, here = self.report, locked.settlement, platforms.current()
        report.changes = changes.between(self._before, new.versions(here))
        if lost := ", ".join(x for x in old.records if x not in new.records):
            report.notes.append(f"The new lock has no {lost}. It has {', '.join(new.records)}.")
        report.unresolved += agreement.lost_accelerators(self.pins, locked, old)
        unmet = agreement.given_up(locked, self._had)
        for each in (x for x in unmet if not x.left_out):
            why = f"the lock does not meet `{each.text}`. {each.note.rstrip('.')}"
            report.unresolved.append(Skipped(each.place, why))
        told = {(x.text, x.requirement, x.left_out) for x in (*old.state.wanted, *unmet) if x.note}
        for each in (x for x in settlement.wanted if x.note and x.role == "required"):
            if (each.text, each.requirement, each.left_out) not in told:
                report.notes.append(each.with_note)
        why = "" if self.pins.plan.python else settlement.python_reason
        report.notes += replace(settlement, python_reason=why).notes
        report.notes += (x.message for gap in locked.lacks for x in gap.reasons)
        patched = {name for name, _ in patching.repaired(new)}
        for reason in (x for x in self._reasons() if _package_of(x) not in patched):
            is_in_its_source = reason.package != _package_of(reason)
            if reason.effect == "fails" and is_in_its_source:
                how = f"It is in {reason.package}. Replace that library, or migrate a copy of it."
                place, symbol = (str(reason.file), reason.line, None), str(reason.symbol)
                last = self.code.last_line(self.code.to.name(symbol))
                report.remaining.append(Remaining(*place, symbol, how, last))
            elif reason.effect == "warning":
                report.notes.append(f"warning: {reason.message}")


def _package_of(reason: Reason) -> str:
    """A reason names its package with the version."""
    return (reason.package or "").partition(" ")[0]
