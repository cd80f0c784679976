"""What `list --faults` prints, as text and as JSON."""

import textwrap
from collections.abc import Iterator
from typing import Any

from jaxlock import faults
from jaxlock.catalog import Catalog
from jaxlock.faults import Case, ledger
from jaxlock.faults.ledger import Fault

_KINDS = {"wrong": "wrong values", "crash": "crash", "slow": "slowdown"}
_LEGEND = """\
jaxlock's environments apply each fix automatically. JAXLOCK_FIXES=0 turns that off.
The CPU faults were tested on {count} releases. No GPU or TPU fault was tested on real hardware."""


def fields(catalog: Catalog, line: str | None) -> list[dict[str, Any]]:
    """Return every fault or, given a release, those that any of its targets has."""
    locks: dict[str, list[tuple[str, str, Case]]] = {}
    for release in [line] if line else reversed(catalog.releases()):
        for target in catalog.targets(release):
            for case in faults.in_record(catalog.outline(release, target)):
                if target == "cpu" or case.fault.backend != "cpu":
                    locks.setdefault(case.fault.name, []).append((release, target, case))
    every = ledger.shipped().faults.values()
    return [_fields(x, locks.get(x.name, [])) for x in every if not line or x.name in locks]


def _fields(fault: Fault, locks: list[tuple[str, str, Case]]) -> dict[str, Any]:
    entry, measured = fault.entry, ledger.shipped().measurements.faults.get(fault.name)
    row: dict[str, Any] = {"name": fault.name, "kind": entry.kind, "backend": fault.backend}
    row |= {"summary": entry.summary, "sources": entry.sources, "hardware": entry.hardware}
    row["evidence"] = "ran" if measured else "read"
    row["program"] = f"smoke_tests/faults/programs/{fault.program}"
    row["releases"] = {x: fix or None for x, fix in measured.faulty.items()} if measured else None
    row["not_judged"] = measured.unable if measured else None
    row |= {"reported": entry.reported, "architectures": entry.architectures or None}
    row["locks"] = [{"line": x, "target": t, "fix": case.fix or None} for x, t, case in locks]
    row |= {"fixes": entry.fixes, "hold": entry.hold or None, "refused": entry.refuse}
    return row | {"tried": entry.tried or None, "workaround": entry.workaround or None}


def text(rows: list[dict[str, Any]]) -> str:
    count = len(ledger.shipped().measurements.releases)
    parts = ["\n".join(_lines(row)) for row in rows] or ["This release has no known fault."]
    return "\n\n".join([*parts, _LEGEND.format(count=count)])


def _lines(row: dict[str, Any]) -> Iterator[str]:
    yield f"{row['name']}: {_KINDS[row['kind']]} on the {row['backend'].upper()}"
    known = ledger.shipped()
    fault = known.faults[row["name"]]
    labelled = [
        ("", row["summary"]),
        ("measured on" if row["evidence"] == "ran" else "reported for", known.extent(fault)),
        ("fix", known.cure(fault)),
        ("tried", row["tried"]),
        ("to avoid it", row["workaround"]),
        ("sources", ", ".join(row["sources"]) or "none; jaxlock's own tests found it"),
    ]
    for label, words in (pair for pair in labelled if pair[1]):
        yield textwrap.fill(
            f"{label}: {words}" if label else words,
            100,
            initial_indent="  ",
            subsequent_indent="    ",
            break_long_words=False,
            break_on_hyphens=False,
        )
