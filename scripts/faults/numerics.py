"""Runs the numerical programs on every release, and keeps which of them fail.

A line runs all of them, as users get it and with the fixes off. A recipe runs the sample, which
shows that its fixes break no ordinary program.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from jaxlock import faults
from jaxlock._util import files, sealed
from jaxlock._util.console import say
from jaxlock.any_release import ReleaseCatalog
from jaxlock.faults.ledger import Ledger
from jaxlock.smoke import known_faults, suite
from jaxlock.smoke.result import Result
from scripts.faults import edges, trials

FILE = Path("measured", "numerics.json")


@dataclass(frozen=True)
class Run:
    programs: str
    """Digest of the numerical programs."""
    whole: bool
    """Whether all of them ran, and not the sample."""
    fixes: tuple[str, ...]
    passed: int
    skipped: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    """With the fixes, the tests that failed and their errors."""
    cured: dict[str, str] = field(default_factory=dict)
    """The tests that failed only with the fixes off, and their errors."""


@dataclass(frozen=True)
class Runs:
    releases: dict[str, Run] = field(default_factory=dict)


def read(root: Path) -> dict[str, Run]:
    return sealed.read(Runs, root / FILE).releases if (root / FILE).exists() else {}


def _fixes(known: Ledger, release: str) -> dict[str, str]:
    cases = faults.in_versions({"jax": release}, ledger=known)
    return {case.fault.name: case.fix for case in cases if case.fix}


def _digest(root: Path) -> str:
    return suite.digest(root / "smoke_tests", ["numerics"])[:23]


def stale(root: Path, known: Ledger, lines: Sequence[str], releases: Sequence[str]) -> list[str]:
    """Return the releases that have not run the present programs with their present fixes."""
    digest, runs = _digest(root), read(root)
    done = {release: (run.programs, run.whole, {*run.fixes}) for release, run in runs.items()}
    return [
        x for x in releases if done.get(x) != (digest, x in lines, {*_fixes(known, x).values()})
    ]


def _failures(results: Sequence[Result]) -> dict[str, str]:
    return {result.test: result.error for result in results if result.outcome == "failed"}


def measure(root: Path, catalog: ReleaseCatalog, releases: Sequence[str]) -> None:
    """Each result is written at once, so a killed run resumes."""
    known, lines, runs, digest = edges.read(root), catalog.lines(), read(root), _digest(root)

    def run(release: str) -> Run:
        fixes, whole = _fixes(known, release), release in lines
        with trials.opened(catalog, release) as bench:
            bench.use_fixes(fixes, known.faults)
            results = without = bench.run("numerics", {}, whole)
            if fixes and whole:
                bench.use_fixes({}, {})
                without = bench.run("numerics", {}, whole)
        failed, outcomes = _failures(results), [result.outcome for result in results]
        cured = {test: error for test, error in _failures(without).items() if test not in failed}
        counts = outcomes.count("passed"), outcomes.count("skipped")
        return Run(digest, whole, tuple(sorted({*fixes.values()})), *counts, failed, cured)

    todo = sorted(stale(root, known, lines, releases), key=lambda release: release not in lines)
    with ThreadPoolExecutor(2) as pool:
        for release, found in zip(todo, pool.map(run, todo), strict=True):
            counts = f"{found.passed} passed, {len(found.failed)} failed, {len(found.cured)} cured"
            say(f"Numerical programs on jax {release}: {counts}")
            runs[release] = found
            ordered = {each: runs[each] for each in sorted(runs, key=Version)}
            files.write_text(root / FILE, sealed.dumps(Runs(ordered)))


def found_faults(known: Ledger, release: str, tests: Sequence[str]) -> set[str]:
    """Return the faults of a release that the failures of these tests are put down to."""
    cases = faults.in_versions({"jax": release}, ledger=known)
    return {x.fault.name for x in cases if any(known_faults.explains(x.fault, t) for t in tests)}


def unexplained(root: Path, known: Ledger) -> Iterator[str]:
    """Yield each failure that is no known fault's, or that a fix should have cured."""
    for release, run in read(root).items():
        fixed = _fixes(known, release).keys()
        for test, error in (run.failed | run.cured).items():
            names = found_faults(known, release, [test])
            if not (names - fixed if test in run.failed else names & fixed):
                yield f"on jax {release}, no entry of the ledger explains {test}: {error}"
