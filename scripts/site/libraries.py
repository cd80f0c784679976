"""The libraries on each line: the matrix, each library's releases, and the errors beyond them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from packaging.version import Version

from jaxlock import compatibility, guests
from jaxlock.catalog import TARGETS
from jaxlock.compatibility import Failure, Span
from scripts.site.hardware import target_name
from scripts.site.inputs import Inputs
from scripts.site.offered import Offers

_MEASURED_ON = f"cpu-{guests.PLATFORM}"
_UNDECLARED = "its requirements or JAX's forbid the pair"


@dataclass(frozen=True)
class Cell:
    """One library on one line and target."""

    summary: dict[str, Any]
    """What the matrix shows."""
    detail: dict[str, Any]
    failed: Mapping[str, Failure]


@dataclass(frozen=True)
class Library:
    name: str
    is_guest: bool
    cells: dict[str, dict[str, Cell]] = field(default_factory=dict)
    """By target, and then by line."""


def read(inputs: Inputs, offers: Offers) -> list[Library]:
    """Return the lines' own libraries, and then the guests by name."""
    catalog, own, others = inputs.repository.catalog, dict[str, Library](), dict[str, Library]()
    for line in catalog.lines():
        if table := compatibility.read(line, inputs.compatibility):
            for name, span in table.libraries.items():
                cells = own.setdefault(name, Library(name, is_guest=False)).cells
                obstacles = {
                    offer.version: offer.obstacle
                    for offer in offers[line] or ()
                    if offer.name == name and offer.obstacle and offer.is_for(_MEASURED_ON)
                }
                cells.setdefault("cpu", {})[line] = _span(span, obstacles, table.date)
        for target in catalog.targets(line):
            if not (tried := guests.read(line, target, inputs.guests)):
                continue
            is_stale = not tried.is_of(catalog.record(line, target))
            for name, result in tried.guests.items():
                cells = others.setdefault(name, Library(name, is_guest=True)).cells
                cells.setdefault(target, {})[line] = _guest(result, is_stale)
    return [*own.values(), *(others[name] for name in sorted(others.keys() - own.keys()))]


def data(libraries: Sequence[Library]) -> dict[str, Any]:
    """The errors are most of the bytes, so each cell's are a file of their own."""
    found: dict[str, Any] = {"matrix": []}
    for library in libraries:
        details = found[f"libraries/{library.name}"] = {}
        for target in (target for target in TARGETS if target in library.cells):
            cells = library.cells[target]
            details[target] = {line: cell.summary | cell.detail for line, cell in cells.items()}
            row = {
                "name": library.name,
                "guest": library.is_guest,
                "target": target,
                "beside": None if target == "cpu" else target_name(target),
                "cells": {line: cell.summary for line, cell in cells.items()},
            }
            found["matrix"].append(row)
            for line, cell in cells.items():
                if cell.failed:
                    found[f"errors/{library.name}/{line}-{target}"] = cell.failed
    return found


def _span(span: Span, obstacles: Mapping[str, str], date: str) -> Cell:
    """The range is of the releases that work and that an installer accepts."""
    installable = [version for version in span.installable if version not in obstacles]
    oldest, newest = installable[0], installable[-1]
    summary = {
        "oldest": oldest,
        "newest": newest,
        "latest": newest == span.newest and not span.after,
        "notRun": [version for version in (oldest, newest) if version in span.inferred],
    }
    refused = _ordered({*span.passed, *span.inferred} - {*installable})
    detail = {
        "date": date,
        "locked": span.locked,
        "before": span.before,
        "after": span.after,
        "wholeSuite": [span.oldest, span.locked, span.newest],
        "passed": _ordered(span.passed),
        "inferred": _ordered(span.inferred),
        "failed": _ordered(span.failed),
        "refused": {version: obstacles.get(version, _UNDECLARED) for version in refused},
    }
    return Cell(summary, detail, span.failed)


def _guest(result: guests.Result, is_stale: bool) -> Cell:
    """A result from before the line's last relock is only inferred for today's lock."""
    working = [result.version] if result.version else []
    summary = {"newest": result.version, "latest": not result.after, "notRun": working * is_stale}
    detail: dict[str, Any] = {
        "date": result.date,
        "after": result.after,
        "passed": [] if is_stale else working,
        "inferred": working if is_stale else [],
        "failed": _ordered(result.failed),
        "refused": {},
    }
    return Cell(summary, detail, result.failed)


def _ordered(versions: Iterable[str]) -> list[str]:
    return sorted(versions, key=Version)
