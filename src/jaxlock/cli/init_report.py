"""What `init` prints, as text and as JSON."""

import dataclasses
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from jaxlock._util import shell
from jaxlock.catalog import environment_name
from jaxlock.diagnosis.advice import in_words
from jaxlock.project.init import Outcome
from jaxlock.project.rank.fit import Effect
from jaxlock.project.read import unread
from jaxlock.project.store import FOLDER
from jaxlock.requirement import Requirement, as_flags

_LABELS: dict[Effect, str] = {
    "fails": "fails on this line: ",
    "warning": "warning, does not block: ",
    "blocks_newer": "blocks newer lines: ",
    "blocks_older": "blocks older lines: ",
    "note": "",
}


def _status(each: Requirement) -> str:
    return "left_out" if each.left_out else "changed" if each.note else "kept"


def fields(outcome: Outcome) -> dict[str, object]:
    settlement, (first, last) = outcome.settlement, outcome.fit.range()
    versions = settlement.versions
    return {
        "line": outcome.fit.line if outcome.found else None,
        "jax": {"min": first, "max": last},
        "reasons": [*map(dataclasses.asdict, outcome.reasons)],
        "requirements": [
            {
                "name": each.name,
                "text": each.text,
                "file": each.file,
                "line": each.line,
                "status": _status(each),
                "requirement": None if each.left_out else each.requirement,
                "version": versions.get(each.package),
                "note": each.note or None,
            }
            for each in settlement.wanted
        ],
        "nearest": outcome.fit.line,
        "target": outcome.target,
        "python": settlement.terms.python,
        "cutoff": settlement.terms.cutoff,
        "notes": [*outcome.notes, *outcome.migration],
        "tried": [{"line": line, "outcome": what} for line, what in outcome.tried],
        "written": outcome.written,
        "lacks": [*map(dataclasses.asdict, outcome.lacks)],
        "changes": [*map(dataclasses.asdict, outcome.changes)],
        "sets": outcome.sets,
        "unresolved": [
            {"file": x.file, "line": x.line, "cell": x.cell, "reason": x.reason}
            for x in outcome.unresolved
        ],
    }


def rows(outcome: Outcome, args: Namespace) -> Iterator[str]:
    line, ends = outcome.fit.line, outcome.fit.range()
    reasons = [f"  {_LABELS[reason.effect]}{reason.message}" for reason in outcome.reasons]
    if unresolved := outcome.unresolved:
        yield f"Unresolved: line {line} may not suit the code that was not read."
        yield from (*(f"  {each}" for each in unresolved), f"  {unread.TIP}")
    if not outcome.found:
        yield from (f"No line fits, so nothing was written. The nearest is {line}:", *reasons)
        yield from _gaps(outcome)
        yield from outcome.migration
        yield f"Choose it with --line {line}, or let --check decide."
        return
    yield from _gaps(outcome)
    code = "The code that was read" if unresolved else "The code"
    yield f"Line {line}. {code} suits {in_words(ends)}." if any(ends) else f"Line {line}."
    yield from reasons
    yield from _requirements(outcome.settlement.wanted)
    yield from outcome.other_notes
    yield from outcome.migration
    if outcome.settlement.cutoff_reason and not args.uv:
        yield "`jaxlock upgrade PACKAGE` takes its newest working release, whatever its date."
    if outcome.changes:
        yield from ("Changes to the lock:", *(f"  {change}" for change in outcome.changes))
    yield from _next_steps(outcome, args)


def _gaps(outcome: Outcome) -> Iterator[str]:
    for gap in outcome.lacks:
        if gap.line:
            lacking = f"Line {outcome.fit.line} has no lock for {gap.in_words}."
            way = "These rule out" if gap.reasons else "The code also suits"
            yield f"{lacking} {way} line {gap.line}, which has one{':' if gap.reasons else '.'}"
        else:
            yield f"This project has no lock for {gap.in_words}:"
        yield from (f"  {reason.message}" for reason in gap.reasons)


def _requirements(wanted: tuple[Requirement, ...]) -> Iterator[str]:
    changed: dict[str, list[Requirement]] = {}
    for each in (each for each in wanted if each.note):
        changed.setdefault(f"{_status(each).replace('_', ' ')}: {each.note}", []).append(each)
    yield f"Requirements: {sum(not each.note for each in wanted)} of {len(wanted)} as written."
    for note, alike in changed.items():
        where = ", ".join(dict.fromkeys(x.place if len(alike) == 1 else x.file for x in alike))
        yield from (f"  {', '.join(each.text for each in alike)} ({where})", f"    {note}")


def _next_steps(outcome: Outcome, args: Namespace) -> Iterator[str]:
    if args.dry_run:
        yield "Nothing was written."
    elif args.uv:
        state = "now holds" if outcome.written else "already holds"
        yield f"[tool.uv] in {Path(args.dir, 'pyproject.toml')} {state} the line. Run `uv sync`."
    else:
        place = shell.quote(Path(args.dir, FOLDER))
        project = "" if args.dir == "." else f" --project {shell.quote(args.dir)}"
        yield f"Locked in {place}. Use one of:" if outcome.written else f"{place} is up to date:"
        yield f"  jaxlock run{project} python ..."
        if outcome.sets:
            yield f"  jaxlock run{project} {as_flags(outcome.sets)} python ..."
        yield f"  jaxlock install env{project}"
        yield f"  pixi run -m {place} -e {environment_name(outcome.target or 'cpu')} python ..."
