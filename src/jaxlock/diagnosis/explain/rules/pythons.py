"""Code that is too new for its Python, or too old."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from jaxlock._util.versions import release_of
from jaxlock.api import release_sets
from jaxlock.diagnosis import advice, known_failures, library_releases
from jaxlock.diagnosis.explain.event import Event, Rule, owner, rule, whose
from jaxlock.diagnosis.explain.frames import Frame
from jaxlock.diagnosis.finding import Finding, Kind
from jaxlock.diagnosis.known_failures import PythonChange


def rules() -> list[Rule]:
    return [Rule(x.cues, x.pattern, partial(_read, x)) for x in known_failures.load().python]


def _read(change: PythonChange, event: Event, found: re.Match[str]) -> Iterator[Finding]:
    python = event.python and release_of(event.python)
    what = change.what.format(*found.groups(""))
    # A library's decorator may only pass a class on, so the line that defines it counts.
    frame = next((x for x in reversed(event.frames) if _defines(x)), None) or event.caller
    if change.first and (not python or python < release_of(change.first)):
        # With no Python and no library in sight, the words may be a slip in the user's code.
        finding = _too_new(event, frame, what, change.first, sure=bool(python or owner(frame)))
    elif change.last and (not python or python > release_of(change.last)):
        package = owner(frame)
        message = f"{whose(frame)} {what}, which works up to Python {change.last}."
        ways = [f"Use Python {change.last}.", *filter(None, [change.edit])]
        ways += [f"Or upgrade {package}, if a newer release has fixed it."] if package else []
        message += f" This is Python {python}." if python else " This Python is newer."
        finding = Finding("error", "third_party_skew", message, package, ways=tuple(ways))
    else:
        return
    yield replace(finding, unreproduced_source=change.unreproduced_source)


def _defines(frame: Frame) -> bool:
    return frame.function == "<module>" and not frame.standard


def _too_new(
    event: Event, frame: Frame | None, what: str, first: str | None, sure: bool
) -> Finding:
    package, python = owner(frame), event.python
    needed = f"Python {first} or later" if first else "a newer Python"
    here = f"This is Python {python}." if python else "This Python is most likely older."
    message = f"{whose(frame)} {what}, which needs {needed}. {here}"
    line = advice.lines()[0]
    ways = [f"Use {needed}. Each line brings its own Python."]
    ways += [f"Or downgrade {package} to a release for this Python."] if package else []
    kind: Kind = "library_too_new" if package else "third_party_skew"
    finding = Finding("error" if sure else "warning", kind, message, package, ways=tuple(ways))
    if (index := library_releases.index_of(package)) and package:
        # With no version stated, it is the newest that an installer takes for this Python.
        offered = library_releases.accepting(index, "python", python)
        stated = index.bit(event.stated.get(package, ""))
        installed = stated or (release_sets.newest(offered) if python else 0)
        if installed and (before := release_sets.older_than(offered, installed)):
            old, new = index.last_version(before), index.last_version(installed)
            hint = f"{package} {new} installs on this Python. The release before it is {old}."
            return finding.with_ways(hint).fixed_by(f"{package}<{new}")
    return finding.on_line(line) if package else finding


@rule("SyntaxError")
def syntax(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    """A released package parses on the Python that it was written for."""
    frame = event.frames[-1] if event.frames else None
    if frame and frame.package and "Missing parentheses" not in event.line:
        first = "3.10" if re.match(r"\s*(match|case) ", frame.source) else None
        yield _too_new(event, frame, "has syntax that this Python cannot read", first, sure=True)
