"""Measured figures. The command that measures one stores it in docs/figures/, for the tables."""

import datetime
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlock import files, hardware, sealed

NAMES = (
    "speed",
    "speed-targets",
    "images",
    "scan-speed",
    "additions",
    "diagnosis-cases",
    "diagnosis-lines",
    "diagnosis-speed",
)


@dataclass(frozen=True)
class Figure:
    command: str
    machine: str
    date: str
    head: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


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
    method = f"Measured by `{figure.command}` on {figure.date}, on {figure.machine}."
    return f"{table(figure.head, figure.rows)}\n{method}\n"
