"""One line for one repository: solve there, run the user's check, and smoke what has moved."""

import contextlib
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import platforms
from jaxlock.catalog import Catalog, full_target
from jaxlock.console import say
from jaxlock.diagnosis.finding import short
from jaxlock.environment import Environment
from jaxlock.project import addresses, failure, records, relax, settle, survey, trying
from jaxlock.project.failure import Rejected
from jaxlock.project.fit import Fit
from jaxlock.project.folder import Project
from jaxlock.project.library import Registry
from jaxlock.project.settle import Choices, Settlement
from jaxlock.project.terms import libraries
from jaxlock.record import Record
from jaxlock.resolver import Conflict


@dataclass
class Attempts:
    root: Path
    survey: survey.Survey
    choices: Choices
    registry: Registry
    old: Project | None
    check: str | None
    timeout: float
    smoking: bool
    catalog: Catalog = field(default_factory=Catalog)
    tried: list[tuple[str, str]] = field(default_factory=list)
    """Each line with what became of it."""

    def note(self, line: str, what: str) -> None:
        self.tried.append((line, what))
        say(f"Line {line}: {what}")

    def offline(self, line: str, daring: bool = False, python: str | None = None) -> Settlement:
        base = self.catalog.record(line, "cpu")
        return settle.offline(base, self.survey.with_floors(base), self.choices, daring, python)

    def on(self, fit: Fit) -> Settlement:
        """A check is the judge of pins that failed our own tests, so it first gets them as is."""
        daring = bool(self.check) and self.offline(fit.line, True) != self.offline(fit.line)
        while True:
            try:
                return self._once(fit, daring)
            except Rejected as rejected:
                self.note(fit.line, str(rejected))
                if self._supply(rejected.missing_module):
                    continue
                if not daring:
                    raise
                daring = False

    def _supply(self, module: str | None) -> bool:
        if not module or (number := self.survey.supply(module)) is None:
            return False
        wanted = self.survey.wanted
        (wanted[number],), _ = addresses.reached([wanted[number]], (), self.registry.sources)
        say(f"Adding {wanted[number].text}")
        return True

    def passes(self, record: Record, addresses: dict[str, str]) -> bool:
        """Whether the check passes on a lock that exists already."""
        with trying.installed(record, addresses, self.registry.sources) as env:
            try:
                self._run_check(env, record.line)
            except Rejected as rejected:
                self.note(record.line, f"on the lock that is there, {rejected}")
                return False
        return True

    def _solved(self, fit: Fit, daring: bool) -> Settlement:
        """With the line's Python, unless another has wheels for more of the requirements."""
        first = self.offline(fit.line, daring)
        solved = [self._solve(fit, first)]
        for python in () if self.choices.python else settle.other_pythons(first):
            if not solved[-1].lacks_wheels:
                break
            say(f"Some wheels are missing, so solving with Python {python}")
            with contextlib.suppress(Conflict):
                solved.append(self._solve(fit, self.offline(fit.line, daring, python)))
        return min(solved, key=Settlement.loss)

    def _solve(self, fit: Fit, found: Settlement) -> Settlement:
        own = found.base.on(found.platform).versions
        preferred = fit.judged | {n: v for n, v in self.survey.locked.items() if n not in own}
        if self.old and self.old.state.terms.line == fit.line:
            found.terms = replace(found.terms, undated=self.old.state.terms.undated)
            preferred |= libraries(self.old.records["cpu"].platforms.get(found.platform))
        target = full_target(
            self.choices.target or self.survey.target(self.catalog, fit.line)[0] or "cpu"
        )
        cuda = self.catalog.record(fit.line, target) if target.startswith("cuda") else None
        relax.solve(found, self.registry, self.choices, fit.later, preferred, cuda)
        return found

    def _once(self, fit: Fit, daring: bool) -> Settlement:
        say(f"Solving on line {fit.line}")
        try:
            found = self._solved(fit, daring)
            resolution = found.resolution
            assert resolution
            smoking = self.smoking and bool(found.moved())
            if found.platform != platforms.current() or not (self.check or smoking):
                found.notes += ["The smoke tests were not run on that set."] * bool(found.moved())
                return found
            record = self._for_here(found, resolution.versions)
        except Conflict as conflict:
            raise Rejected(f"the requirements do not solve: {short(str(conflict), 400)}") from None
        with trying.installed(record, resolution.addresses, self.registry.sources) as env:
            self._run_check(env, fit.line)
            if smoking:
                report = trying.smoke(env, record, self.catalog, self.registry.sources)
                failed = [f"{r.test}: {r.error}" for r in report.with_outcome("failed")]
                if failed and not self.check:
                    raise Rejected(f"the smoke tests fail: {failed[0]}")
                passed = len(report.with_outcome("passed"))
                found.notes.append(
                    f"Smoke tests on that set: {passed} passed, {len(failed)} failed."
                )
                found.notes += failed[:3]
        return found

    def _for_here(self, found: Settlement, versions: dict[str, str]) -> Record:
        target = full_target(self.choices.target or "cpu")
        bases = [self.catalog.record(found.base.line, t) for t in dict.fromkeys(["cpu", target])]
        here = [replace(b, platforms={found.platform: b.on(found.platform)}) for b in bases]
        made, notes = records.everywhere(found.terms, here, versions, self.registry, {})
        if target not in made:
            raise Conflict(" ".join(notes))
        return made[target]

    def _run_check(self, env: Environment, line: str) -> None:
        if self.check:
            say(f"Running the check on line {line}")
            finished = trying.check(env, self.check, self.root, self.timeout)
            if finished.status:
                raise failure.of_check(finished, line)
            self.note(line, "the check passes")
