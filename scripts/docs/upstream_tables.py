"""The tables of docs/compatibility.md: the counts of the libraries' own tests, and the ledger."""

from collections.abc import Sequence
from pathlib import Path

from jaxlock.catalog import Catalog
from scripts.docs.figures import code, period, table
from scripts.upstream import ledger as ledger_file
from scripts.upstream import results, suites
from scripts.upstream.ledger import Kind, Row
from scripts.upstream.results import Failure, Results

_HEADINGS: dict[Kind, str] = {
    "incompatibility": "Real incompatibilities",
    "library-bug": "Bugs of the library, on any JAX",
    "test-fault": "Faults of the test",
    "test-dependency": "Missing or mismatched test dependencies",
    "missing-data": "Missing data",
}


def _stored(root: Path) -> tuple[list[Results], list[Results]]:
    """Return the results that count and those that are outdated, from the newest line."""
    catalog, libraries = Catalog(root / "lockfiles"), suites.read(root).suites
    every = (results.read(root, line, library) for line in catalog.lines() for library in libraries)
    found = [each for each in every if each]
    outdated = [each for each in found if results.is_outdated(each, catalog)]
    return [each for each in found if each not in outdated], outdated


def counts(root: Path) -> str:
    """Return a row for each suite on each line, and what the rows leave out."""
    current, outdated = _stored(root)
    known, rows, totals = ledger_file.read(root), [], []
    for each in current:
        found = each.counts
        real = (f for row, f in known.by_row(each).items() if row and row.kind == "incompatibility")
        numbers = [found.passed, found.failed, found.skipped, found.not_reached]
        totals.append([*numbers, found.files_not_loaded, sum(map(len, real))])
        title = f"{each.library} {each.versions[each.library]}"
        rows.append([each.line, title, *(f"{n:,}" for n in totals[-1])])
    rows.append(["All", "", *(f"{sum(column):,}" for column in zip(*totals, strict=True))])
    head = ["jax", "Library", "Passed", "Failed", "Skipped", "Not reached"]
    head += ["Files that do not load", "Real incompatibilities"]
    parts = [table(head, rows)] if current else []
    remarks = [*_left_out(root, current, outdated), *_method(current)]
    return "\n".join([*parts, "".join(f"- {remark}\n" for remark in remarks)])


def _left_out(root: Path, current: Sequence[Results], outdated: Sequence[Results]) -> list[str]:
    found = []
    for each in current:
        title = f"{each.library} on {each.line}"
        if each.lacks_source:
            found.append(f"{title}: that version has no source release, so its tests are missing.")
        elif not each.files:
            found.append(f"{title}: that release has no test files.")
        if number := each.counts.files_not_collected:
            found.append(f"{title}: files not yet collected, and so in no column: {number}.")
    if outdated:
        titles = ", ".join(f"{each.library} on {each.line}" for each in outdated)
        found.append(f"Left out, since the line no longer has the versions tested: {titles}.")
    catalog, libraries = Catalog(root / "lockfiles"), [*suites.read(root).suites]
    tried = {(each.line, each.library) for each in (*current, *outdated)}
    never = []
    for line in catalog.lines():
        locked = [name for name in libraries if name in results.locked_versions(catalog, line)]
        missing = [name for name in locked if (line, name) not in tried]
        if missing:
            never.append(line if missing == locked else f"{line} ({', '.join(missing)})")
    return [*found, f"Not run: {', '.join(never)}."] if never else found


def _method(current: Sequence[Results]) -> list[str]:
    if not current:
        return []
    files = [file for each in current for file in each.files.values()]
    when = period([each.date for each in current])
    alone = sum(len(file.passed_alone) for file in files)
    return [
        f"Files that ran to their end: {sum(f.is_finished and not f.load_error for f in files)} "
        f"of {len(files)}. Tests that failed at first and passed alone: {alone}.",
        f"Measured by `pixi run upstream` {when}, "
        f"in {sum(file.ms for file in files) / 60_000:.0f} minutes of tests.",
    ]


def ledger(root: Path) -> str:
    """Return a table for each kind of failure, with the number that each reason explains."""
    known = ledger_file.read(root)
    by_line: dict[Row | None, dict[str, int]] = {}
    unexplained: list[tuple[Results, Failure]] = []
    for each in _stored(root)[0]:
        for row, failures in known.by_row(each).items():
            by_line.setdefault(row, {})[each.line] = len(failures)
        unexplained += ((each, failure) for failure in known.unexplained(each))
    parts = []
    for kind, heading in _HEADINGS.items():
        rows = [
            [
                row.library,
                ", ".join(f"{number} on {line}" for line, number in by_line.get(row, {}).items())
                or f"Only our own program has run, and fails on {', '.join(row.lines)}",
                ", ".join(map(code, row.tests)),
                " ".join(row.reason.split()).replace("|", "\\|"),
            ]
            for row in known.failures
            if row.kind == kind and (row in by_line or row.program)
        ]
        if rows or kind == "incompatibility":
            body = table(["Library", "Failures", "Tests", "Why"], rows) if rows else "None found.\n"
            parts.append(f"### {heading}\n\n{body}")
    if unexplained:
        cells = ([r.library, r.line, code(f.test), code(f.error)] for r, f in unexplained)
        parts.append(f"### Not explained\n\n{table(['Library', 'jax', 'Test', 'Error'], cells)}")
    return "\n".join(parts)
