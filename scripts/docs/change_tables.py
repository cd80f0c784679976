"""The tables of docs/changes.md, from what `pixi run changes` measured."""

import itertools
from collections.abc import Iterable
from pathlib import Path

from packaging.version import Version

from jaxlock import api
from jaxlock.measured import change_table, changes
from jaxlock.measured.change_table import Row
from scripts.changes.coverage import read_coverage
from scripts.docs.figures import code, table


def _names(names: Iterable[str]) -> str:
    """Return the names, with their module only on the first of each."""
    by_module = itertools.groupby(
        sorted(name.rpartition(".")[::2] for name in names), key=lambda pair: pair[0]
    )
    return "; ".join(
        ", ".join(code(last if n else f"{module}.{last}") for n, (_, last) in enumerate(own))
        for module, own in by_module
    )


def _release(row: Row) -> str:
    """Return the release of a change, or the range if some releases in it could not be run."""
    every = [Version(each.version) for each in api.load(row.package).releases]
    is_indexed = Version(row.last_old) >= min(every)
    skipped = any(Version(row.last_old) < each < Version(row.since) for each in every)
    return row.since if is_indexed and not skipped else f"after {row.last_old}, by {row.since}"


def _change(row: Row) -> str:
    parts = [" ".join(filter(None, [row.now, row.only_for]))]
    parts += [f"undone in {row.undone_in}"] if row.undone_in else []
    parts += [f"as before {row.undoes}"] if row.undoes else []
    entries = (changes.explanation(row, function) for function in row.functions)
    if explained := dict.fromkeys(each.name for each in entries if each):
        parts.append(f"see {', '.join(map(code, explained))}")
    return "; ".join(parts)


def listing(root: Path) -> str:
    sections = []
    for package, rows in itertools.groupby(change_table.read(root), key=lambda row: row.package):
        cells = ([_release(row), _names(row.functions), _change(row)] for row in rows)
        sections.append(f"### {package}\n\n{table(['Release', 'Function', 'Change'], cells)}")
    return "\n".join(sections)


def counts(root: Path) -> str:
    coverage, rows = read_coverage(root), change_table.read(root)
    changed = [(row, function) for row in rows for function in row.functions]
    explained = sum(bool(changes.explanation(*each)) for each in changed)
    summary = (
        f"{sum(coverage.programs.values()):,} programs cover {sum(coverage.functions.values()):,} "
        f"functions and layers, and {coverage.compared:,} of them gave a value on two lines or "
        f"more.\nThey show {len(changed):,} changes to a function, of which {explained:,} have an "
        "explanation.\n\n"
    )
    if waiting := [line for line, each in coverage.lines.items() if each.waiting]:
        summary += (
            f"These lines have yet to run every program: {', '.join(waiting)}.\nSo the table may "
            "lack a change to a function that they added, or one that was undone among them.\n\n"
        )
    modules = ([code(x), coverage.functions[x], count] for x, count in coverage.programs.items())
    return summary + table(["Module", "Functions and layers", "Programs"], modules)


def uncovered(root: Path) -> str:
    reasons = read_coverage(root).uncovered
    return table(["Why", "Names"], ([reason, _names(own)] for reason, own in reasons.items()))
