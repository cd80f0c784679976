"""What a comparison prints, as text and as JSON. `migrate` and `bisect` print it too."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

from jaxlock.cli import screen
from jaxlock.cli.screen import Section
from jaxlock.compare.report import CompareReport
from jaxlock.compare.text import Wording


def fields(report: CompareReport | None) -> dict[str, Any] | None:
    if not report:
        return None
    data = dataclasses.asdict(report)
    for each in data["differences"]:
        if not math.isfinite(each["distance"] or 0):  # JSON has no infinity
            each["distance"] = None
    differences = data.pop("differences")
    first = differences[0] if differences else None
    return {"same": report.same, "first": first, "differences": differences, **data}


def text(report: CompareReport, compiled: bool, verbose: bool) -> str:
    """Return all of the report, or as much as fits on a screen."""
    whole = screen.whole([*sections(Wording(report, compiled=compiled, verbose=True))])
    rows = whole if verbose else screen.fitted([*sections(Wording(report, compiled=compiled))])
    return "\n".join(rows if rows == whole else [*rows, screen.MORE])


def sections(wording: Wording) -> Iterator[Section]:
    report = wording.report
    yield screen.fixed([wording.verdict(), *wording.first()])
    yield Section([[row] for row in wording.known()])
    yield Section(wording.further(), wording.further_heading())
    yield screen.fixed(wording.extent())
    # With no difference, what was left out qualifies the verdict, so none of it may be cut.
    least = 1 if report.differences else len(report.not_compared)
    yield Section([[f"  {each}"] for each in report.not_compared], "Not compared:", least)
    yield Section([[f"note: {each}"] for each in report.notes])
