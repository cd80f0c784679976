"""One line for one repository: solve there, run the user's check, and smoke what has moved."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import platforms, process
from jaxlock.catalog import Catalog, full_target
from jaxlock.console import say
from jaxlock.diagnosis.explain import explain
from jaxlock.diagnosis.finding import printable, short
from jaxlock.environment import Environment
from jaxlock.project import known, records, relax, settle, survey, trying
from jaxlock.project.fit import Fit
from jaxlock.project.folder import Project
from jaxlock.project.library import Registry
from jaxlock.project.settle import Choices, Settlement
from jaxlock.record import Record
from jaxlock.resolver import Conflict


class Rejected(Exception):
    def __init__(self, why: str, output: str = "") -> None:
        super().__init__(why)
        self.output = output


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

    def offline(self, line: str, daring: bool = False) -> Settlement:
        base = self.catalog.record(line, "cpu")
        return settle.offline(base, self.survey.wanted, self.choices, daring)

    def on(self, fit: Fit) -> Settlement:
        """A check is the judge of pins that failed our own tests, so it first gets them as is."""
        daring = bool(self.check) and self.offline(fit.line, True) != self.offline(fit.line)
        while True:
            try:
                return self._once(fit, daring)
            except Rejected as rejected:
                self.note(fit.line, str(rejected))
                absent = re.findall(r"No module named '(\w+)'", rejected.output)[-1:]
                supplying = [
                    survey.imported(m, self.survey.code) for m in absent if m in known.PACKAGES
                ]
                if supplying and supplying[0] not in self.survey.wanted:
                    self.survey.wanted.append(supplying[0])
                elif daring:
                    daring = False
                else:
                    raise

    def passes(self, record: Record, addresses: dict[str, str]) -> bool:
        """Whether the check passes on a lock that exists already."""
        with trying.installed(record, addresses, self.registry.sources) as env:
            try:
                self._run_check(env, record.line)
            except Rejected as rejected:
                self.note(record.line, f"on the lock that is there, {rejected}")
                return False
        return True

    def _once(self, fit: Fit, daring: bool) -> Settlement:
        say(f"Solving on line {fit.line}")
        found, before = self.offline(fit.line, daring), {}
        if self.old and self.old.state.terms.line == fit.line:
            found.terms = replace(found.terms, undated=self.old.state.terms.undated)
            lock = self.old.records["cpu"].platforms.get(found.platform)
            before = lock.versions if lock else {}
        try:
            resolution = relax.solve(found, self.registry, self.choices, fit.later, before)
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
                raise Rejected(_failure(finished, line), finished.output)
            self.note(line, "the check passes")


def _failure(finished: process.Finished, line: str) -> str:
    if finished.timed_out:
        return "the check did not finish in time"
    said = [found.message for found in explain(finished.output, line) if found.severity == "error"]
    said += re.findall(r"(?m)^(?:E +)?([\w.]*(?:Error|Exception): .*)", finished.output)[-1:]
    said += [finished.tail(1) or f"status {finished.status}"]
    return f"the check fails: {short(printable(said[0]), 300)}"
