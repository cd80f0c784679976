"""What `migrate` prints, as text and as JSON."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from jaxlock._util.console import Redacted, assignments, printable
from jaxlock.errors import redact
from jaxlock.migrate.migration import MigrationOptions
from jaxlock.migrate.report import Changed, MigrationReport, Remaining
from jaxlock.project.store import FOLDER
from jaxlock.requirement import Location


def fields(report: MigrationReport) -> dict[str, Any]:
    return dataclasses.asdict(report) | {"diff": Redacted(report.diff)}


def text(report: MigrationReport, options: MigrationOptions) -> str:
    rows = "\n".join(map(printable, _rows(report, options)))
    return Redacted(f"{report.diff}\n{redact(rows)}") if report.diff else rows


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _place(each: Remaining | Changed) -> str:
    return Location(each.file, each.cell).at(each.line)


def _rows(report: MigrationReport, options: MigrationOptions) -> Iterator[str]:
    move = f"From line {report.origin} to {report.to}" if report.origin else f"To line {report.to}"
    files = _counted(len({each.file for each in report.edits}), "file")
    edits = f"{_counted(len(report.edits), 'use')} rewritten in {files}"
    summary = (
        edits if report.edits else "no use rewritten" if report.unresolved else "nothing to rewrite"
    )
    unresolved = f", and {len(report.unresolved)} unresolved" if report.unresolved else ""
    yield f"{move}: {summary}{unresolved}."
    for pin in report.pins:
        place = f"{pin.file}:{pin.line}" if pin.line else pin.file
        by_hand = "" if pin.edited else ": edit this by hand"
        yield f"  {pin.before} -> {pin.after} ({place}){by_hand}"
    skipped = (each for each in report.skipped if each not in report.unresolved)
    yield from (f"Skipped {each.file}: {each.reason}." for each in skipped)
    yield from (f"Unresolved in {each.file}: {each.reason}." for each in report.unresolved)
    yield from _remaining(report)
    yield from _behaviour(report)
    if report.changes:
        yield from ("Changes to the lock:", *(f"  {change}" for change in report.changes))
    yield from report.notes
    if report.check:
        yield f"The check {'passes' if report.check.passed else 'fails'}:"
        yield from (f"  {message}" for message in report.check.messages)
        if report.check.numbers and not report.check.passed:
            may_keep = any(each.restore and not each.kept for each in report.behaviour)
            flags = "--keep-numbers, --tolerance" if may_keep else "--tolerance"
            yield f"  Try {flags} or --ignore, or have it print only what should not change."
    if report.written:
        code = _counted(len({*report.written} - {FOLDER}), "file")
        yield f"Wrote {code}{f' and {FOLDER}' if FOLDER in report.written else ''}."
    else:
        may_write = not options.write and (report.diff or report.origin not in (None, report.to))
        yield "Nothing was written." + (" --write applies it." if may_write else "")


def _remaining(report: MigrationReport) -> Iterator[str]:
    if not report.remaining:
        return
    yield f"{_counted(len(report.remaining), 'use')} must be ported by hand:"
    by_advice: dict[str, list[Remaining]] = {}
    for each in report.remaining:
        by_advice.setdefault(each.advice, []).append(each)
    for advice, alike in by_advice.items():
        for each in alike:
            last = f" (up to line {each.last_line})" if each.last_line else ""
            yield f"  {_place(each)}: {each.symbol}{last}"
        yield f"    {advice}"
    if report.reachable and report.reachable != report.to:
        line = report.reachable
        yield f"With no porting by hand, the newest line is {line}: --to {line}."


def _behaviour(report: MigrationReport) -> Iterator[str]:
    if report.behaviour:
        yield "Changes of behaviour that may concern this code:"
    for each in report.behaviour:
        yield f"  {each.change} (since {each.package} {each.since}; see {_place(each)})."
        yield f"    {each.advice}"
    if report.variables:
        yield f"These keep the old behaviour: {assignments(report.variables)}"
    for option, added in dict.fromkeys((each.option, each.added) for each in report.settings):
        files = _counted(sum(each.option == option for each in report.settings), "file")
        yield f"A line that sets {option} {'goes into' if added else 'is taken out of'} {files}."
    if others := [each.restore for each in report.behaviour if each.restore and not each.kept]:
        yield f"--keep-numbers sets {', '.join(others)}."
