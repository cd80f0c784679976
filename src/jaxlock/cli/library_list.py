"""What `list --libraries` prints: the newest release of each library that works on each line."""

import itertools
from typing import TypedDict

from jaxlock import measured
from jaxlock.catalog import Catalog
from jaxlock.cli import options


class Cell(TypedDict):
    version: str | None
    error: str | None


Cells = dict[str, dict[str, Cell]]

_LEGEND = """
Each row shows the newest release that passed its test on a linux-64 CPU without changing any locked
version. For a library that the lines include, it shows the locked release. "none" means that no
release works. `--json` also gives the error of the next newer release."""


def fields(catalog: Catalog) -> tuple[Cells, dict[str, Cells]]:
    """Return the cells by library and line: those of the CPU, and those of each other target."""
    targets: dict[str, Cells] = {"cpu": {}}
    for line in catalog.lines():
        for target in catalog.targets(line):
            locked = measured.locked_on(line) if target == "cpu" else {}
            for name, results in (locked | measured.others_on(line, target)).items():
                cells = targets.setdefault(target, {}).setdefault(name, {})
                cells[line] = Cell(version=results.best, error=results.error)
    return targets.pop("cpu"), targets


def text(on_cpu: Cells, on_others: dict[str, Cells]) -> str:
    named = dict(on_cpu)
    for target, cells in on_others.items():
        named |= {f"{name} ({target})": row for name, row in cells.items()}
    rows = [["Library", "Release", "On the lines"]]
    for name, row in named.items():
        runs = itertools.groupby(row.items(), key=lambda item: item[1]["version"])
        for number, (version, run) in enumerate(runs):
            newest, *older = (line for line, _ in run)
            span = f"{older[-1]} to {newest}" if older else newest
            rows.append(["" if number else name, version or "none", span])
    return "\n".join([*options.table(rows), _LEGEND])
