"""What `migrate` prints, as text and as JSON."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from jaxlock._util.console import Redacted, assignments
from jaxlock.cli import compare_report, screen
from jaxlock.cli.screen import Section
from jaxlock.compare.text import Wording
from jaxlock.errors import redact
from jaxlock.migrate.migration import MigrationOptions
from jaxlock.migrate.report import Changed, Checked, MigrationReport, Remaining
from jaxlock.project.store import FOLDER
from jaxlock.requirement import Location

#: How many of the unresolved matters even the longest report gives.
_UNRESOLVED = 2


def fields(report: MigrationReport) -> dict[str, Any]:
    own = {"compare": compare_report.fields(report.compare), "diff": Redacted(report.diff)}
    return dataclasses.asdict(report) | own


def text(report: MigrationReport, options: MigrationOptions, verbose: bool) -> str:
    """Return the diff, and then all of the report or as much as fits on a screen.

    The diff comes before the report, since a long one would push the verdict off the screen.
    """
    rows = whole = screen.whole([*_sections(report, options, verbose=True)])
    if not verbose:
        rows = screen.fitted([*_sections(report, options, verbose=False)])
    diff = report.diff if verbose or not report.written else ""  # the files then show it
    shown = "\n".join(rows if (rows, diff) == (whole, report.diff) else [*rows, screen.MORE])
    return Redacted(f"{diff}\n{redact(shown)}") if diff else shown


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _place(each: Remaining | Changed) -> str:
    return Location(each.file, each.cell).at(each.line)


def _verdict(report: MigrationReport) -> str:
    move = f"From line {report.origin} to {report.to}" if report.origin else f"To line {report.to}"
    parts = ["no use rewritten" if report.unresolved or report.remaining else "nothing to rewrite"]
    if report.edits:
        files = _counted(len({each.file for each in report.edits}), "file")
        done = "rewritten" if report.written else "to rewrite"
        parts = [f"{_counted(len(report.edits), 'use')} {done} in {files}"]
    if report.repairs:
        parts = [
            *parts * bool(report.edits),
            f"{_counted(len(report.repairs), 'repair')} from runs",
        ]
    parts += [f"{len(report.remaining)} to port by hand"] if report.remaining else []
    parts += [f"{len(report.unresolved)} unresolved"] if report.unresolved else []
    if count := len(report.blocking):
        parts.append("1 dependency blocks" if count == 1 else f"{count} dependencies block")
    if report.unconverted:
        parts.append(f"{_counted(len(report.unconverted), 'saved file')} will not load")
    if report.failures:
        parts.append(f"{_counted(len(report.failures), 'error')} left")
    if report.check:
        parts.append(f"and the check {_result(report.check)}")
    return f"{move}: {', '.join(parts)}."


def _result(check: Checked) -> str:
    return "passes" if check.passed else "runs, with differences" if check.accepted else "fails"


def _sections(
    report: MigrationReport, options: MigrationOptions, verbose: bool
) -> Iterator[Section]:
    yield screen.fixed([_verdict(report)])
    yield from _runs(report, verbose)
    yield _pins(report)
    yield from _dependencies(report, verbose)
    unresolved = [[f"Unresolved in {x.file}: {x.reason}."] for x in report.unresolved]
    yield Section(unresolved, least=_UNRESOLVED)
    skipped = (each for each in report.skipped if each not in report.unresolved)
    yield Section([[f"Skipped {each.file}: {each.reason}."] for each in skipped])
    yield from _remaining(report, verbose)
    saved = [[f"  {each.file}: {each.reason}"] for each in report.weights]
    yield Section(saved, f"Saved weights that will not load on line {report.to}:")
    yield from _behaviour(report, verbose)
    yield screen.of_changes(report.changes)
    yield screen.fixed(report.notes)
    yield screen.fixed(_check(report))
    if report.compare:
        yield from compare_report.sections(Wording(report.compare, verbose=verbose))
    if report.written:
        code = _counted(len({*report.written} - {FOLDER}), "file")
        yield screen.fixed([f"Wrote {code}{f' and {FOLDER}' if FOLDER in report.written else ''}."])
    else:
        may_write = not options.write and (report.diff or report.origin not in (None, report.to))
        yield screen.fixed(["Nothing was written." + (" --write applies it." if may_write else "")])


def _runs(report: MigrationReport, verbose: bool) -> Iterator[Section]:
    """Yield the errors that need a person, what the runs taught, and how the imports went."""
    entries = []
    for each in report.failures:
        place = [Location(each.file).at(each.line)] if each.file else []
        where = ", ".join([*place, *([f"in {each.package}"] if each.package else [])])
        advice = [f"    {each.advice}"] if each.advice else []
        entries.append([f"  {where}: {each.error}" if where else f"  {each.error}", *advice])
    yield Section(entries, f"No repair is known for these errors on line {report.to}:", least=3)
    yield Section([[f"  {each}"] for each in report.repairs], "Repaired after a failed run:")
    if imports := report.imports:
        told = f"{_counted(imports.passed, 'import')} passed on line {report.to}."
        if verbose or not imports.not_judged:
            yield screen.fixed([told])
            yield Section([[f"Not judged: {x.file}, as {x.reason}."] for x in imports.not_judged])
        else:
            files = screen.listed((x.file for x in imports.not_judged), screen.WIDTH - 10)
            yield screen.fixed([f"{told} These fail on the old line too, so were not judged:"])
            yield screen.fixed([f"  {files}"])


def _pins(report: MigrationReport) -> Section:
    """Return the pins that move. Those that the user must edit come first, and all stay."""
    entries = []
    for pin in sorted(report.pins, key=lambda pin: pin.edited):
        place = f"{pin.file}:{pin.line}" if pin.line else pin.file
        by_hand = "" if pin.edited else ": edit this by hand"
        entries.append([f"  {pin.before} -> {pin.after} ({place}){by_hand}"])
    return Section(entries, "Pins:", least=max(1, sum(not pin.edited for pin in report.pins)))


def _dependencies(report: MigrationReport, verbose: bool) -> Iterator[Section]:
    """Yield the verdicts. A short report only names those that need nothing of the user."""
    order = ["blocks", "patched", "replaced", "unknown", "moved", "works"]
    every = sorted(report.dependencies, key=lambda each: order.index(each.verdict))
    brief = () if verbose else order[3:]
    told = [[f"  {x.name} ({x.verdict}): {x.reason}"] for x in every if x.verdict not in brief]
    least = len(told)
    for verdict in brief:
        if names := [each.name for each in every if each.verdict == verdict]:
            title = "not judged" if verdict == "unknown" else verdict
            told.append([f"  {title}: {screen.listed(names, screen.WIDTH - 20)}"])
            least += verdict == "unknown"
    yield Section(told, "Dependencies:", least=least)


def _check(report: MigrationReport) -> Iterator[str]:
    if report.check:
        yield f"The check {_result(report.check)}:"
        yield from (f"  {message}" for message in report.check.messages)
        if report.check.numbers and not report.may_write:
            may_keep = any(each.restore and not each.kept for each in report.behaviour)
            flags = "--keep-numbers, --tolerance" if may_keep else "--tolerance"
            yield f"  Try {flags} or --ignore, or have it print only what should not change."
            yield "  If the differences are harmless, --accept-differences lets --write go on."


def _remaining(report: MigrationReport, verbose: bool) -> Iterator[Section]:
    """Yield the uses to port, by their advice. A short report gives the first two of each kind."""
    by_advice: dict[str, list[Remaining]] = {}
    for each in report.remaining:
        by_advice.setdefault(each.advice, []).append(each)

    def entry(advice: str, alike: list[Remaining]) -> Iterator[str]:
        shown = alike if verbose or len(alike) <= 3 else alike[:2]
        for each in shown:
            last = f" (up to line {each.last_line})" if each.last_line else ""
            yield f"  {_place(each)}: {each.symbol}{last}"
        yield from [f"  and {len(alike) - len(shown)} more like it"] if shown != alike else []
        yield f"    {advice}"

    def rest(start: int) -> list[str]:
        symbols = (each.symbol for alike in [*by_advice.values()][start:] for each in alike)
        return [f"  and the uses of {screen.listed(symbols, screen.WIDTH - 30)}"]

    heading = f"{_counted(len(report.remaining), 'use')} must be ported by hand:"
    yield Section([[*entry(*pair)] for pair in by_advice.items()], heading, rest=rest)
    if report.remaining and (line := report.reachable) and line != report.to:
        yield screen.fixed([f"With no porting by hand, the newest line is {line}: --to {line}."])


def _behaviour(report: MigrationReport, verbose: bool) -> Iterator[Section]:
    """Yield the changes of behaviour. Any may change a result, so only their advice is cut.

    A short report only names the functions of those that need particular inputs to show.
    """
    told = "" if verbose else " ".join(each.reason for each in report.unresolved[:_UNRESOLVED])
    untold = [each for each in report.behaviour if each.change not in told]
    changes = [each for each in untold if not each.only_for]
    entries = [
        [f"  {x.change} (since {x.package} {x.since}; see {_place(x)}).", f"    {x.advice}"]
        for x in changes
    ]

    def rest(start: int) -> Iterator[str]:
        hidden = changes[start:]
        yield from (f"  {each.change} ({_place(each)})." for each in hidden if not each.function)
        if functions := [each.function for each in hidden if each.function]:
            yield f"  and changes to {screen.listed(functions, screen.WIDTH - 30)}"

    yield Section(entries, "Changes of behaviour that may concern this code:", least=0, rest=rest)
    yield _for_some_inputs([each for each in untold if each.only_for], verbose)
    yield screen.fixed(_settings(report))


def _for_some_inputs(changes: list[Changed], verbose: bool) -> Section:
    heading = "Changes that show only for some inputs, which this code may never pass"
    if verbose or not changes:
        rows = (f"  {x.change} (since {x.package} {x.since}; see {_place(x)})." for x in changes)
        return Section([[row] for row in rows], f"{heading}:")
    functions = screen.listed((x.function or x.change for x in changes), screen.WIDTH - 20)
    return screen.fixed([f"{heading}:", f"  {functions}"])


def _settings(report: MigrationReport) -> Iterator[str]:
    if report.variables:
        yield f"These keep the old behaviour: {assignments(report.variables)}"
    for option, added in dict.fromkeys((each.option, each.added) for each in report.settings):
        files = _counted(sum(each.option == option for each in report.settings), "file")
        yield f"A line that sets {option} {'goes into' if added else 'is taken out of'} {files}."
    if others := [each.restore for each in report.behaviour if each.restore and not each.kept]:
        yield f"--keep-numbers sets {', '.join(others)}."
