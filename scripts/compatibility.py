"""Measure the oldest and newest release of each library that passes the smoke tests on a line."""

import argparse
import datetime
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from jaxlock import compatibility
from jaxlock._util import files, sealed
from jaxlock._util.console import say
from jaxlock.catalog import pick_line
from jaxlock.compatibility import Table
from jaxlock.errors import JaxlockError, handled
from jaxlock.record import Record, normalise, numbers
from scripts import ROOT, derived_files
from scripts.pipeline import workbench
from scripts.pipeline.confirmation import confirm_ends
from scripts.pipeline.library_range import BELOW_JAX, LibraryRange, limits
from scripts.pipeline.repository import Repository


def measure(repository: Repository, name: str, *, afresh: bool = False) -> None:
    """Write the line's table. What it records already is not run again, unless `afresh`."""
    record, folder = repository.catalog.record(name, "cpu"), repository.compatibility
    say(f"Measuring {record.title}")
    old, near = compatibility.read(name, folder), _neighbour(folder, name)
    tests, ranges = repository.envs.stack.tests, dict[str, LibraryRange]()
    holds = [h for h in repository.envs.lines[name].holds if not h.targets or "cpu" in h.targets]
    with workbench.opened(record, repository) as bench:
        packages = sealed.digest(bench.locked)
        # A table that has no digest names only the versions of its libraries.
        same = old and old.packages in ("", packages) and _is_of(old, tests, bench.locked)
        recorded = old if same and not afresh else None
        for package in sorted(tests.keys() & bench.locked, key=lambda p: (p not in BELOW_JAX, p)):
            bench.limits = limits(holds, ranges)
            ranges[package] = each = LibraryRange(bench, package)
            if recorded:
                each.recall(recorded.libraries[package])
            each.stop_at(holds)
            each.search(tests[package], near.libraries.get(package) if near else None)
        earlier = recorded.confirmations if recorded else ()
        confirmations = confirm_ends(bench, ranges, holds, repository.suite, earlier)
    libraries = {package: ranges[package].span() for package in tests if package in ranges}
    today = datetime.date.today().isoformat()
    table = Table(name, record.request.python, today, libraries, confirmations, packages)
    if not old or replace(old, date=today) != table:
        files.write_text(folder / f"{name}.json", table.dumps())


def problems(repository: Repository, name: str, record: Record) -> Iterator[str]:
    """Yield why the line's table is not of this record, or claims more than was run."""
    where, tip = f"measured/compatibility/{name}.json", f"run `pixi run compatibility {name}`"
    tests, versions = repository.envs.stack.tests, record.first.versions
    if not tests.keys() & versions:
        return
    table = compatibility.read(name, repository.compatibility)
    if not table or not _is_of(table, tests, versions):
        yield f"{where} is stale: {tip}"
        return
    for hold in map(Requirement, repository.envs.lines[name].holds_on("cpu")):
        package = normalise(hold.name)
        span = table.libraries.get(package)
        working = (*span.passed, *span.inferred) if span else ()
        if crossing := [version for version in working if version not in hold.specifier]:
            yield f"{where} crosses the hold {hold} with {package} {crossing[0]}: {tip}"
    if ends := ", ".join(f"{package} {end}" for package, end in _unconfirmed(table)):
        yield f"{where} has ends that the whole suite did not confirm ({ends}): {tip}"


def notes(repository: Repository) -> list[str]:
    """Return a note on the tables whose ends an earlier suite confirmed."""
    tables = (compatibility.read(n, repository.compatibility) for n in repository.catalog.lines())
    earlier = [
        table.line
        for table in tables
        if table and any(each.suite != repository.suite for each in table.confirmations)
    ]
    if not earlier:
        return []
    return [
        f"an earlier suite confirmed the compatibility ranges of {', '.join(earlier)}; "
        "`pixi run compatibility` confirms them again."
    ]


def _is_of(table: Table, tests: Mapping[str, str], versions: Mapping[str, str]) -> bool:
    """Whether the table is of the libraries that the line has now."""
    wanted = {package: versions[package] for package in tests if package in versions}
    return wanted == {package: span.locked for package, span in table.libraries.items()}


def _unconfirmed(table: Table) -> list[tuple[str, str]]:
    """Return each library and end that neither a confirmation nor the line itself has."""
    ran = {pair for each in table.confirmations for pair in each.changes.items()}
    return [
        (name, end)
        for name, span in table.libraries.items()
        for end in (span.oldest, span.newest)
        if end != span.locked and (name, end) not in ran
    ]


def _neighbour(folder: Path, name: str) -> Table | None:
    """The line's own last table, else that of the nearest line which has one."""
    names = sorted({name, *(path.stem for path in folder.glob("*.json"))}, key=numbers)
    nearest = sorted(names, key=lambda other: abs(names.index(other) - names.index(name)))
    return next(filter(None, (compatibility.read(other, folder) for other in nearest)), None)


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run compatibility", description=__doc__)
    parser.add_argument("lines", nargs="*", metavar="LINE", help="default: every line")
    about = "search every edge again, and use no result that a table records"
    parser.add_argument("--afresh", action="store_true", help=about)
    args, repository = parser.parse_args(), Repository(ROOT)
    if not sys.platform.startswith("linux"):
        raise JaxlockError("the table is measured on Linux", "Run it there.")
    every = repository.catalog.lines()
    for name in [pick_line(line, every) for line in args.lines] or every:
        measure(repository, name, afresh=args.afresh)
    with repository.writing():
        derived_files.write(Repository(ROOT))
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
