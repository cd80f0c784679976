"""Tries one line for a repository: solves it, and runs the user's check and the smoke tests."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from email.parser import HeaderParser
from itertools import zip_longest

from packaging.version import Version

from jaxlock import measured, platforms
from jaxlock._util.console import say, short
from jaxlock._util.versions import release_of
from jaxlock.candidates.package_index import PackageIndex, obstacle_in
from jaxlock.catalog import Catalog, NotOnTheIndex, full_target
from jaxlock.environment import Environment
from jaxlock.install import temporary
from jaxlock.project import check_failure
from jaxlock.project.check_failure import Rejected
from jaxlock.project.rank.fit import Fit
from jaxlock.project.read.survey import Survey
from jaxlock.project.settle import Choices, Settlement
from jaxlock.project.solve import (
    guest_versions,
    kept_versions,
    line_packages,
    pythons,
    records,
    relaxation,
    undated,
    urls,
)
from jaxlock.project.solve.start import unsolved
from jaxlock.project.store.state import Project
from jaxlock.record import Record
from jaxlock.registry.refusal import Refused
from jaxlock.registry.sources import Sources
from jaxlock.resolve.messages import Conflict
from jaxlock.trial.runner import Trials

#: The notes on the smoke tests that have passed, by the versions that they tested.
_PASSED = ContextVar[dict[str, list[str]]]("passed")


@dataclass
class Attempts:
    survey: Survey
    """It gains a requirement whenever the check turns out to need another package."""
    choices: Choices
    index: PackageIndex
    old: Project | None
    catalog: Catalog
    trials: Trials | None
    """Runs the user's check, if there is one."""
    smokes: bool
    """Whether to run the smoke tests when a package differs from the line's."""
    removed: Collection[str] = ()
    """What `jaxlock remove` took out, which an import does not bring back."""
    tried: list[tuple[str, str]] = field(default_factory=list)
    """Each line that was tried, with what happened there."""
    newest_python: str | None = None
    """Set when the check has failed for a reason that every later Python shares."""

    def note(self, line: str, what: str) -> None:
        self.tried.append((line, what))
        say(f"Line {line}: {what}")

    def possible_pythons(self, line: str) -> list[str]:
        base = self.catalog.outline(line)
        allowed = pythons.allowed(base, [*self.survey.requirements, *self.survey.floors()])
        return [x for x in allowed if Version(x) <= Version(self.newest_python or x)]

    def base(self, line: str, target: str) -> Record:
        """Return a line's record. A recipe that the index cannot supply rejects its release."""
        try:
            return self.catalog.record(line, target)
        except NotOnTheIndex as error:
            raise Rejected(str(error)) from None

    def bases(self, line: str, targets: Sequence[str]) -> tuple[dict[str, Record], list[str]]:
        """Return the records of these targets, and a note on each that the index cannot supply."""
        found, notes = {}, []
        for target in targets:
            try:
                found[target] = self.base(line, target)
            except (Refused, Rejected) as error:
                if target == "cpu":
                    raise
                notes.append(f"No lock for {target}: {error}.")
        return found, notes

    def locked_on(self, line: str) -> Project | None:
        return self.old if self.old and self.old.state.terms.line == line else None

    def unsolved(
        self, line: str, keep_failing_pins: bool = False, python: str | None = None
    ) -> Settlement:
        """Return the requirements on a line before solving, which needs no network."""
        base = self.catalog.outline(line)
        other = (python, "for its wheels") if python else self._other_python(line)
        imported = line_packages.imported(self.survey, base, self.removed)
        requirements = [*self.survey.with_floors(base), *imported]
        return unsolved(base, requirements, self.choices, keep_failing_pins, other)

    def _other_python(self, line: str) -> tuple[str, str] | None:
        old = self.locked_on(line)
        possible = [] if self.choices.python else self.possible_pythons(line)
        if old and old.state.terms.python in possible:
            return old.state.terms.python, "as in the existing lock"
        if self.newest_python and possible:
            return max(possible, key=Version), "since the check fails on later ones"
        return None

    def on(self, fit: Fit) -> Settlement:
        """Return a resolved settlement that passes the check on this line, or raise Rejected.

        The user's check outranks our smoke tests, so it first gets the pins that failed those.
        """
        has_failing_pins = self.unsolved(fit.line, True) != self.unsolved(fit.line)
        keep_failing_pins = has_failing_pins and bool(self.trials)
        while True:
            try:
                return self._once(fit, keep_failing_pins)
            except Rejected as rejected:
                self.note(fit.line, str(rejected))
                if self._lower_python(rejected, fit.line):
                    continue
                if rejected.missing_module and self._supply(rejected.missing_module):
                    continue
                if not keep_failing_pins:
                    raise
                keep_failing_pins = False

    def _lower_python(self, rejected: Rejected, line: str) -> bool:
        """Note an error that Python's version causes. Returns whether the line has an older one."""
        newest = rejected.newest_python
        if not newest or self.choices.python or newest == self.newest_python:
            return False
        if self.newest_python and Version(newest) > Version(self.newest_python):
            return False
        self.newest_python = newest
        return bool(self.possible_pythons(line))

    def _supply(self, module: str) -> bool:
        """Require the package of a module that the check lacks. Returns whether one is known."""
        survey, before = self.survey.supplying(module), self.survey.requirements
        if survey is self.survey:
            return False
        new = next(x for x, old in zip_longest(survey.requirements, before) if x != old)
        (pinned,), _ = urls.fetch_all([new], (), self.index.sources)
        say(f"Adding {new.text}")
        requirements = tuple(pinned if each is new else each for each in survey.requirements)
        self.survey = replace(survey, requirements=requirements)
        return True

    def passes(self, record: Record, addresses: dict[str, str]) -> bool:
        """Whether the check passes on a lock that exists already."""
        with temporary.installed(record, addresses, self.index.sources) as env:
            try:
                self._run_check(env, record.line)
            except Rejected as rejected:
                self.note(record.line, f"on the existing lock, {rejected}")
                return False
        return True

    def _solve_with_best_python(self, fit: Fit, keep_failing_pins: bool) -> Settlement:
        """Solve with the line's Python, unless another has wheels for more of the requirements."""
        first = self.unsolved(fit.line, keep_failing_pins)
        solved = [self._solve(fit, first)]
        for python in pythons.alternatives(first.base, first.wanted, first.terms.python):
            if self.choices.python or not solved[-1].lacks_wheels:
                break
            if python not in self.possible_pythons(fit.line):
                continue
            say(f"Some wheels are missing, so solving with Python {python}")
            with contextlib.suppress(Conflict):
                solved.append(self._solve(fit, self.unsolved(fit.line, keep_failing_pins, python)))
        return min(solved, key=Settlement.loss)

    def _solve(self, fit: Fit, plan: Settlement) -> Settlement:
        old, plan = self.locked_on(fit.line), replace(plan, base=self.base(fit.line, "cpu"))
        plan, kept, trusted = kept_versions.apply(plan, self.survey.locked, old, self.choices)
        later = {name: version for name, version in fit.later.items() if name not in trusted}
        plan, guests = guest_versions.apply(plan, kept, self.choices)
        preferred = guests | fit.judged | kept
        asked = self.survey.target(self.catalog, fit.line, self.choices.target)[0]
        cuda = self.catalog.outline(fit.line, asked) if asked and asked.startswith("cuda") else None
        plan = relaxation.Solver(plan, self.index, self.choices, later, preferred).run(cuda)
        return plan.with_remarks(*guest_versions.remarks(plan))

    def undated(
        self, plan: Settlement, records: Iterable[Record] = (), bases: Iterable[Record] = ()
    ) -> dict[str, str]:
        """Return the versions that were chosen with no date. Raises if --cutoff forbids that."""
        old = self.locked_on(plan.base.line)
        return undated.chosen(plan, records, [plan.base, *bases], old, self.choices, self.index)

    def _once(self, fit: Fit, keep_failing_pins: bool) -> Settlement:
        say(f"Solving on line {fit.line}")
        try:
            plan = self._solve_with_best_python(fit, keep_failing_pins)
            assert plan.resolution
            self.undated(plan)  # so that a cutoff that cannot be applied stops it before any test
            smoke = self.smokes and bool(plan.moved())
            if plan.platform != platforms.current() or not (self.trials or smoke):
                untested = plan.with_remarks("The smoke tests were not run on these versions.")
                return untested if plan.moved() else plan
            record = self._record_for_here(plan)
        except Conflict as conflict:
            why = f"the requirements do not solve: {short(str(conflict), 400)}"
            raise Rejected(why, unlockable=conflict.packages, tip=conflict.tip) from None
        of_line = {n: v for n, v in plan.versions.items() if n in plan.base.first.versions}
        passed, key = _PASSED.get({}), repr((fit.line, plan.terms.python, sorted(of_line.items())))
        if key in passed and not self.trials:
            return plan.with_remarks(*passed[key])
        with temporary.installed(record, plan.resolution.addresses, self.index.sources) as env:
            self._run_check(env, fit.line)
            passed[key] = self._smoke(env, plan) if smoke else []
            return plan.with_remarks(*passed[key])

    def _record_for_here(self, plan: Settlement) -> Record:
        targets = dict.fromkeys(["cpu", full_target(self.choices.target or "cpu")])
        bases = [self.base(plan.base.line, target) for target in targets]
        return records.for_one_platform(plan, bases, self.index)

    def _run_check(self, env: Environment, line: str) -> None:
        if self.trials:
            say(f"Running the check on line {line}")
            if (run := self.trials.run(env, self.old.state.variables if self.old else {})).status:
                raise check_failure.rejection(run)
            self.note(line, "the check passes")

    def _smoke(self, env: Environment, plan: Settlement) -> list[str]:
        """Return notes on the smoke tests. A failure rejects the line only if there is no check."""
        summary, failed = smoke_test(env, self.index.sources)
        if failed and not self.trials:
            held = dict(_holding_back(plan, env))
            causes = f" ({'; '.join(held.values())})" if held else ""
            raise Rejected(f"the smoke tests fail{causes}: {failed[0]}", unlockable=held)
        return [summary, *failed[:3]]


def _holding_back(plan: Settlement, env: Environment) -> Iterator[tuple[str, str]]:
    """Yield the packages that keep one of the line's below its tested version, each with how."""
    older = {
        name: tested
        for name, (tested, now) in plan.moved().items()
        if name in plan.versions and release_of(now) < release_of(tested)
        if not ((known := measured.locked(name, plan.base.line)) and now in known.working)
    }
    for _, each in plan.active():
        if (tested := older.get(each.package)) and not each.allows(tested):
            yield each.package, f"{each.place} asks for {each.text}, not {tested}"
    for name, dist in env.importable().items():
        metadata = HeaderParser().parsestr(dist.text("METADATA"))
        if obstacle := obstacle_in(metadata, plan.system, older):
            yield name, f"{name} {dist.version} {obstacle}"


@contextlib.contextmanager
def remembering_smoke_tests(passed: dict[str, list[str]]) -> Iterator[None]:
    """Have the locks that are made meanwhile test each set of a line's packages only once."""
    token = _PASSED.set(passed)
    try:
        yield
    finally:
        _PASSED.reset(token)


def smoke_test(env: Environment, sources: Sources) -> tuple[str, list[str]]:
    """Return a text on the smoke tests in an environment, and the failures that rule it out."""
    from jaxlock.smoke import prepare, runner

    # The other stages test JAX's compiler, which a project's packages do not change.
    options = runner.Options(stages=("packages", "libraries", "core"))
    report = prepare.run(env, lambda: sources, options)
    failed = [f"{result.test}: {result.error}" for result in report.with_outcome("failed")]
    passed = len(report.with_outcome("passed"))
    summary = f"Smoke tests on these versions: {passed} passed, {len(failed)} failed."
    minor = [each for each in failed if each.startswith(measured.CORNERS)]
    remarks = (f"This may not concern your code: {each}" for each in minor)
    return " ".join([summary, *remarks]), [each for each in failed if each not in minor]
