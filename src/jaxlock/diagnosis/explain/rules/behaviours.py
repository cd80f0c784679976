"""Errors from a change of behaviour in JAX. Their text and releases are in `measured.changes`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlock import api
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.explain.event import Event, owner, rule, whose
from jaxlock.diagnosis.finding import Finding
from jaxlock.measured import changes
from jaxlock.measured.changes import Behaviour, Error

# Its error is far more often a plain mistake, so it has a rule of its own.
_STATIC_DICT = changes.written()["dict_as_static_argument"]
_CHANGES = [x for x in changes.written().values() if x.package == "jax" and x is not _STATIC_DICT]
_ERRORS = [error for change in _CHANGES for error in change.errors]


def _fits_the_log(error: Error, event: Event) -> bool:
    """Whether the log around a line meets an error's conditions."""
    wanted = [error.near, error.near_if_traceback if event.frames else ""]
    is_ruled_out = error.not_near and re.search(error.not_near, event.near)
    return not is_ruled_out and all(re.search(each, event.near) for each in wanted)


def _finding(change: Behaviour, does: str, event: Event) -> Finding:
    """Return the finding for code that relies on a behaviour which this JAX no longer has."""
    before, symbol = change.releases()
    failing, frame = symbol.lacks & event.possible or symbol.lacks, event.caller
    opening = f"{whose(frame)} {does}"
    finding = advice.skew(symbol, failing, owner(frame), opening, before, verb="allows")
    way_back = change.way_back(api.load().last_version(failing))
    if change.in_saved_file:
        finding = replace(finding, package="jax", ways=(finding.ways[0], way_back))
    else:
        finding = finding.without_ways("edit").with_ways(f"Edit the code. {way_back}", topic="edit")
    return replace(
        finding, severity=change.severity, kind="behaviour_change", symbol=change.symbol, cause=does
    )


@rule("|".join(dict.fromkeys(x.text for x in _ERRORS)), "|".join(x.regex for x in _ERRORS))
def known_change(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    for change, error, does in changes.with_error(found.string):
        if change in _CHANGES and change.since and _fits_the_log(error, event):
            yield _finding(change, does, event)
            return


@rule(_STATIC_DICT.errors[0].text)
def static_argument(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    kind, change = re.search(r"type <class '([\w.]+)'>", event.line), _STATIC_DICT
    name = kind[1] if kind else "value"
    message = (
        f"A static argument of jit must be hashable, and this {name} is not. That is usually a "
        "plain mistake and not version skew."
    )
    yield Finding("warning", "not_skew", message, symbol=change.symbol, ways=(change.advice,))
    if not kind or "dict" in name.lower():
        last = api.load().last_version(change.releases()[0])
        message = (
            f"The other possible cause is old code that {change.errors[0].does}, which worked in "
            f"jax up to {last}. No line allows it, so it needs the same edit."
        )
        package, ends = owner(event.caller), (None, last)
        yield Finding(change.severity, "behaviour_change", message, package, change.symbol, ends)
