"""The steps of `pixi run changes`, and what `check` asks of their results."""

import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxlock._util import files, sealed
from jaxlock._util.console import say
from jaxlock.any_release import ReleaseCatalog
from jaxlock.catalog import Catalog
from jaxlock.measured import change_table, changes
from jaxlock.registry import sources
from scripts.changes import judging, programs, rows, running, search
from scripts.changes.coverage import COVERAGE, Coverage, OnLine, read_coverage
from scripts.changes.programs import Program
from scripts.changes.running import LIBRARIES, Runner, Stack
from scripts.changes.search import Results
from scripts.pipeline.repository import Repository

_AGAIN = "run `pixi run changes`"


def _versions(catalog: Catalog, line: str) -> str:
    versions = catalog.outline(line).first.versions
    return ", ".join(f"{x} {versions[x]}" for x in ("jaxlib", *LIBRARIES.values()) if x in versions)


def _module(function: str) -> str:
    package, module, *rest = function.split(".")
    return f"{package}.{module}" if rest and package in ("jax", "flax") else package


def _counts(functions: list[str]) -> dict[str, int]:
    modules = [*map(_module, functions)]
    return {module: modules.count(module) for module in sorted({*modules})}


def measure(root: Path, environments: Path | None = None, seconds: float = math.inf) -> None:
    """Run what has not run yet, and write the table. A killed run resumes."""
    catalog = ReleaseCatalog(root / "lockfiles", sources.public)
    with running.opened(root, catalog, environments) as runner:
        write(root, catalog, runner, seconds)


def _on_lines(
    runner: Runner, lines: Sequence[str], every: Sequence[Program], seconds: float
) -> dict[str, Results]:
    """Return the results on each line, oldest first.

    Whatever the time, the oldest and the newest line run every program, which shows the lasting
    changes of the functions that both have. The others add newer functions, and what was undone.
    """
    deadline, found = time.monotonic() + seconds, dict[str, Results]()
    for line in lines:
        has_time = line in (lines[0], lines[-1]) or time.monotonic() < deadline
        found[line] = (runner.run if has_time else runner.recall)(Stack(line), every, jit=False)
    return found


def write(root: Path, catalog: Catalog, runner: Runner, seconds: float = math.inf) -> None:
    patterns, lines = programs.read_patterns(root), catalog.lines()
    names = programs.merged(runner.names(line, patterns.modules) for line in lines)
    every = programs.generate(patterns, names)
    on_lines = _on_lines(runner, lines[::-1], every, seconds)
    steps = search.steps(runner, on_lines, catalog.releases()[::-1])
    values = {
        line: {program for program, result in results.items() if judging.has_value(result)}
        for line, results in on_lines.items()
    }
    working = set().union(*values.values())
    covered = {program.function for program in working}
    table = rows.condensed(steps, working, programs.aliases(names))
    coverage = Coverage(
        programs.digest(root),
        {
            line: OnLine(_versions(catalog, line), len(own), len(every) - len(on_lines[line]))
            for line, own in values.items()
        },
        _counts([*covered]),
        _counts([program.function for program in working]),
        sum(sum(program in own for own in values.values()) > 1 for program in working),
        programs.uncovered(patterns, names, covered),
    )
    files.write_text(root / change_table.FILE, sealed.dumps(change_table.Table(tuple(table))))
    files.write_text(root / COVERAGE, sealed.dumps(coverage))
    say(f"{len(working)} programs of {len(covered)} functions show {len(table)} changes.")


def stale_lines(root: Path, catalog: Catalog) -> list[str]:
    """Return the lines that have not run every program with the releases that they lock now."""
    ran = {line: x.versions for line, x in read_coverage(root).lines.items() if not x.waiting}
    return [line for line in catalog.lines() if ran.get(line) != _versions(catalog, line)]


def is_stale(root: Path, catalog: Catalog) -> bool:
    """Whether a checkout has programs, and its table is not theirs on the present lines."""
    if not (root / programs.FOLDER).exists():
        return False
    if not (root / COVERAGE).exists() or read_coverage(root).sources != programs.digest(root):
        return True
    return bool(stale_lines(root, catalog))


def problems(repository: Repository) -> Iterator[str]:
    root = repository.root
    if not (root / programs.FOLDER).exists():
        return
    if not (root / COVERAGE).exists() or read_coverage(root).sources != programs.digest(root):
        yield f"the table of changes was not measured with {programs.FOLDER}/ as it is: {_AGAIN}"
        return
    table = change_table.read(root)
    for entry in (each for each in changes.written().values() if each.rests_on_table):
        if not any(entry.explains(row, x) for row in table for x in row.functions):
            yield f"{entry.name} in changes.toml has no probe, and explains no measured change"


def notes(repository: Repository) -> Iterator[str]:
    root, catalog = repository.root, repository.catalog
    if (root / COVERAGE).exists() and (lines := stale_lines(root, catalog)):
        yield f"not every program of {programs.FOLDER}/ has run on {', '.join(lines)}: {_AGAIN}."
