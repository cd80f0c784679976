"""Makes a rule of each message in the table of known failures."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from jaxlock.diagnosis import known_failures
from jaxlock.diagnosis.explain.event import Event, Rule, owner
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import DOCTOR
from jaxlock.diagnosis.known_failures import Area, Message
from jaxlock.libraries import IN_LINES


def rules(of_skew: bool) -> list[Rule]:
    """Return the rules for skew, or else those for what only looks like it."""
    return [
        Rule(row.cues, row.pattern, partial(_read, area, row), area, row.role)
        for area, row in known_failures.load().messages()
        if (row.kind != "not_skew") == of_skew
    ]


def _read(area: Area, row: Message, event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if row.near and not re.search(row.near, event.setting.text):
        return
    if row.unless and re.search(row.unless, event.setting.text):
        return
    if row.when and row.is_ruled_out_by(event.stated):
        return
    if row.needs_version and next(iter(row.when)) not in event.stated:
        return
    finding = row.finding(found.groups(""))
    if row.kind != "not_skew" and not row.package and area == "program":
        finding = replace(finding, package=owner(event.caller))
    is_a_mistake = row.kind == "not_skew" and area == "program" and row.role != "notice"
    if is_a_mistake and (library := owner(event.caller)) and library not in IN_LINES:
        way = f"If the same code used to work, {library} may not suit this JAX: upgrade {library}."
        finding = finding.with_ways(way)
    is_unsettled = area == "device" and row.kind != "not_skew" and row.role != "notice"
    yield replace(finding, remedy=DOCTOR) if is_unsettled and not finding.remedy else finding
