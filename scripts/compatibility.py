"""Measure the oldest and newest release of each library that passes its tests on a line."""

import argparse
import datetime
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from jaxlock import compatibility
from jaxlock._util import files
from jaxlock._util.console import say
from jaxlock.catalog import pick_line
from jaxlock.compatibility import Failure, Span, Table
from jaxlock.errors import JaxlockError, handled
from jaxlock.record import numbers
from scripts import ROOT, derived_files
from scripts.pipeline import edge_search, workbench
from scripts.pipeline.repository import Repository
from scripts.pipeline.workbench import Selection, Workbench

_BELOW_JAX = ("numpy", "scipy")


def span(bench: Workbench, package: str, words: str, hint: Span | None) -> Span:
    """`hint` is the same library on a neighbouring line, whose edges are usually near."""
    known = {candidate.version: candidate for candidate in bench.candidates(package)}
    locked = bench.locked[package]
    verdicts: dict[str, Failure | None] = {locked: None}  # the line's own evidence shows that

    def passes(version: str) -> bool:
        verdicts[version] = bench.trial(package, known[version], [Selection("libraries", words)])
        failure = verdicts[version]
        say(f"  {package} {version}: {failure.error if failure else 'passes'}")
        return not failure

    def edge(row: Sequence[str], near: str | None) -> tuple[str, str | None]:
        """The last release of the row that passes, and the first that fails."""
        start = None if near is None else row.index(near) if near in row else 0
        count = edge_search.run_length(row, passes, start)
        return row[count - 1] if count else locked, row[count] if count < len(row) else None

    older = [version for version in reversed(known) if Version(version) < Version(locked)]
    newer = [version for version in known if Version(version) > Version(locked)]
    # Where the neighbour's run reached the end of its row, look at the end of this one first.
    low = high = None
    if hint:
        low = hint.oldest if hint.before or not older else older[-1]
        high = hint.newest if hint.after or not newer else newer[-1]
    (oldest, before), (newest, after) = edge(older, low), edge(newer, high)
    tried = sorted(verdicts, key=Version)
    within = (v for v in known if Version(oldest) <= Version(v) <= Version(newest))
    return Span(
        locked,
        oldest,
        newest,
        passed=tuple(version for version in tried if not verdicts[version]),
        inferred=tuple(version for version in within if version not in verdicts),
        failed={version: failure for version in tried if (failure := verdicts[version])},
        before=before,
        after=after,
        declared=tuple(version for version, candidate in known.items() if candidate.declared),
    )


def measure(repository: Repository, name: str) -> None:
    record, folder = repository.catalog.record(name, "cpu"), repository.compatibility
    say(f"Measuring {record.title}")
    near = _neighbour(folder, name)
    tests, found = repository.envs.stack.tests, {}
    with workbench.opened(record, repository) as bench:
        # A library that needs a newer NumPy or SciPy must not get one that JAX itself fails on.
        for package in sorted(tests.keys() & bench.locked, key=lambda p: (p not in _BELOW_JAX, p)):
            hint = near.libraries.get(package) if near else None
            found[package] = span(bench, package, tests[package], hint)
            if package in _BELOW_JAX and found[package].after:
                bench.limits.append(f"{package}<={found[package].newest}")
    libraries = {package: found[package] for package in tests if package in found}
    table = Table(name, record.request.python, datetime.date.today().isoformat(), libraries)
    old = compatibility.read(name, folder)
    if not old or replace(old, date=table.date) != table:
        files.write_text(folder / f"{name}.json", table.dumps())


def _neighbour(folder: Path, name: str) -> Table | None:
    """The line's own last table, else that of the nearest line which has one."""
    names = sorted({name, *(path.stem for path in folder.glob("*.json"))}, key=numbers)
    nearest = sorted(names, key=lambda other: abs(names.index(other) - names.index(name)))
    return next(filter(None, (compatibility.read(other, folder) for other in nearest)), None)


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run compatibility", description=__doc__)
    parser.add_argument("lines", nargs="*", metavar="LINE", help="default: every line")
    repository = Repository(ROOT)
    if not sys.platform.startswith("linux"):
        raise JaxlockError("the table is measured on Linux", "Run it there.")
    every = repository.catalog.lines()
    for name in [pick_line(line, every) for line in parser.parse_args().lines] or every:
        measure(repository, name)
    with repository.writing():
        derived_files.write(Repository(ROOT))
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
