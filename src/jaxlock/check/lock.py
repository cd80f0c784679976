"""Whether a project's lock is whole, matches its requirements, and has known faults."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from jaxlock import faults
from jaxlock._util import places
from jaxlock._util.console import printable
from jaxlock._util.sealed import NewerFormat
from jaxlock.check.report import Finding, Report
from jaxlock.errors import UsageError
from jaxlock.faults import notices
from jaxlock.project.read import tree
from jaxlock.project.store import FOLDER, STATE, folder
from jaxlock.project.store.state import Project
from jaxlock.record import Record
from jaxlock.requirement import Location

STATE_FILE = f"{FOLDER}/{STATE}"
_UPDATE = "Run `jaxlock init`, and commit the lock."


def opened(root: Path, report: Report) -> Project | None:
    """Return the project, or else add to a report why it cannot be opened."""
    real = root.resolve()
    journals = (each / places.JOURNAL for each in (real, *real.parents))
    if journal := next(filter(os.path.lexists, journals), None):  # opening would undo that write
        message = "A jaxlock command is writing the lock, or was killed while it did."
        fix = "Let it finish, or run `jaxlock init`, which undoes the unfinished write."
        report.add(Finding("error", "damaged_lock", message, tree.shown(journal, real), fix=fix))
        return None
    try:
        return folder.open_project(root)
    except NewerFormat:
        raise
    except UsageError as error:
        report.add(_damage(root, error))
        return None


def findings(root: Path, project: Project) -> list[Finding]:
    """Return how a lock differs from its requirements and its exports, and its known faults."""
    from jaxlock.project import staleness  # only the process that does this pays for them
    from jaxlock.project.requirements import read_requirements

    report = Report()
    # `locked_code` scans the files together for their uses of JAX.
    requirements = read_requirements(root, project.state, with_uses=False)
    for each in staleness.mismatches(requirements, project):
        place = Location.parse(each.file or "")
        file, line = (place.path, each.line) if place.path else (STATE_FILE, None)
        report.add(
            Finding("error", "stale_lock", each.message, file, line, place.cell, fix=_UPDATE)
        )
    asked_for = requirements.survey.requirements
    for unmet in staleness.located(staleness.given_up(asked_for, project), asked_for):
        if (place := unmet.location).path:
            message = printable(f"The lock does not meet {unmet.text}. {unmet.note}")
            finding = Finding("warning", "unmet_requirement", message, place.path, unmet.line)
            report.add(replace(finding, cell=place.cell))
    for file in folder.stale_exports(root, project):
        message = "This export is out of step with the lock."
        report.add(Finding("error", "stale_export", message, file, fix=_UPDATE))
    # A lock has every target that it can, and the project may use none but those it asks for.
    asked = ("cpu", project.state.target)
    report.findings += known_faults([x for name, x in project.records.items() if name in asked])
    return report.findings


def versions(project: Project) -> dict[str, str]:
    """Return the locked versions, of the same platform on every machine so that verdicts agree."""
    platforms = project.records["cpu"].platforms
    platform = "linux-64" if "linux-64" in platforms else min(platforms)
    return {"jax": project.state.terms.line} | project.versions(platform)


def _damage(root: Path, error: UsageError) -> Finding:
    """Return the finding for a lock that does not open, at its first conflict if it has one."""
    for path in sorted(filter(Path.is_file, (root / FOLDER).glob("*"))):
        content = path.read_bytes()
        if mark := re.search(rb"(?m)^<{7}( |\r?$)", content):
            file, first = f"{FOLDER}/{path.name}", content.count(b"\n", 0, mark.start()) + 1
            message = "The lock has a merge conflict."
            return Finding("error", "damaged_lock", message, file, first, fix=error.tip)
    cause = str(error).replace(f"{root}{os.sep}", "").replace(f"{root} ", "this folder ")
    named = re.search(rf"{re.escape(FOLDER)}[/\\](\S+\.patch|[\w-]+\.\w+)", cause)
    file = f"{FOLDER}/{named[1]}" if named else STATE_FILE
    message = f"The lock cannot be read: {cause.rstrip('.')}."
    parsed_to = re.search(r"line (\d+),? column", cause)  # as the TOML and JSON parsers say it
    line = int(parsed_to[1]) if parsed_to else None
    return Finding("error", "damaged_lock", message, file, line, fix=error.tip)


def known_faults(records: Sequence[Record]) -> Iterator[Finding]:
    """Yield a warning for the faults of these locks of one line that nothing cures."""
    cases = {case.fault.name: case for each in records for case in faults.in_record(each)}.values()
    for message in (
        *notices.unsupported_gpus(cases),
        *notices.left_uncured(records[0].line, cases),
    ):
        yield Finding("warning", "known_fault", message, STATE_FILE)
