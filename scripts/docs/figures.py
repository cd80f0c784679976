"""Measured figures. The command that measures one stores it in docs/figures/, for the tables."""

import datetime
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlock import hardware
from jaxlock._util import files, sealed

NAMES = (
    "speed",
    "ratios",
    "install-memory",
    "images",
    "scan-speed",
    "migrate-survey",
    "migrate-trials",
    "migrate-speed",
    "bisect-speed",
    "compare-cases",
    "compare-speed",
    "trial-speed",
    "fix-costs",
    "add-speed",
    "diagnosis-reports",
    "diagnosis-before",
    "diagnosis-cases",
    "diagnosis-speed",
    "repair-cases",
)
#: Ends the name of a row that checks the measuring machine's name server. The manual omits it.
WITHOUT_DNS = ", no DNS"


@dataclass(frozen=True)
class Figure:
    command: str
    machine: str
    date: str
    head: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    @property
    def method(self) -> str:
        return f"Measured by `{self.command}` on {self.date}, on {self.machine}."


def code(text: str) -> str:
    """Return another program's words as a cell that shows them as they are."""
    one_line = " ".join(text.split()).replace("<!--", "<! --")  # which would end a generated block
    return "`" + one_line.replace("`", "'").replace("|", "\\|") + "`"


def period(days: Sequence[str]) -> str:
    first, last = min(days), max(days)
    return f"on {last}" if first == last else f"from {first} to {last}"


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def _path(root: Path, name: str) -> Path:
    return root / "docs" / "figures" / f"{name}.json"


def store(
    root: Path, name: str, command: str, head: Sequence[str], rows: Iterable[Sequence[str]]
) -> None:
    machine = f"{os.cpu_count()} cores ({hardware.processor()})"
    today = datetime.date.today().isoformat()
    figure = Figure(command, machine, today, tuple(head), tuple(map(tuple, rows)))
    files.write_text(_path(root, name), sealed.dumps(figure))
    print(rendered(root, name))


def rows(root: Path, name: str) -> tuple[tuple[str, ...], ...]:
    return sealed.read(Figure, _path(root, name)).rows if _path(root, name).exists() else ()


def rendered(root: Path, name: str) -> str:
    if not _path(root, name).exists():
        return "Not measured.\n"
    figure = sealed.read(Figure, _path(root, name))
    shown = (row for row in figure.rows if not row[0].endswith(WITHOUT_DNS))
    return f"{table(figure.head, shown)}\n{figure.method}\n"


def reports_summary(root: Path) -> str:
    """Return the README's sentence on `explain`."""
    by_title = {title: cells for title, *cells in rows(root, "diagnosis-reports")}
    (count, right, *_, wrong), (logs, named, *_, misled) = (
        by_title[title] for title in ("Set aside", "Found by project")
    )
    return (
        f"Of {count} public reports of common errors that were set aside, `jaxlock explain` was "
        f"right on {right}\nand confidently wrong on {wrong}. Of {logs} logs that were found by "
        f"project and not by error, it was right on\n{named} and confidently wrong on {misled}.\n"
    )


def repairs_summary(root: Path) -> str:
    """Return the README's sentences on `doctor --fix` and `migrate`."""
    _, repaired, by_pip, *_ = next(x for x in rows(root, "repair-cases") if x[0] == "Set aside")
    studied, kept = (
        row[6].strip("*").split(" pass")[0] for row in rows(root, "migrate-trials")[-2:]
    )
    return (
        f"`jaxlock doctor --fix` repaired {repaired.strip('*')} broken environments that were set "
        f"aside, and `pip install -U` {by_pip}.\n`jaxlock migrate` got {kept} old repositories "
        f"that were set aside to run with no edit by hand, and {studied} others.\n"
    )


def doctor_summary(root: Path) -> str:
    """Return what `doctor` found on the lines, naming only those where it found something."""
    figure = sealed.read(Figure, _path(root, "diagnosis-lines"))

    def counted(column: int) -> str:
        nonzero = (row for row in figure.rows if row[column] != "0")
        return ", ".join(f"{row[column]} on {row[0]} {row[1]}" for row in nonzero) or "none"

    return (
        f"In {len(figure.rows)} environments, errors: {counted(2)}. Warnings: {counted(3)}.\n\n"
        f"{figure.method}\n"
    )
