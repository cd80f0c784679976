"""Reads a traceback or log, and says which version skew it shows, if any."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from jaxlock import api
from jaxlock._util.console import short
from jaxlock.diagnosis import pasted
from jaxlock.diagnosis.explain import frames
from jaxlock.diagnosis.explain.event import LONGEST, LOOK_AHEAD, LOOK_BACK, Event, rules_in
from jaxlock.diagnosis.explain.rules import behaviours, calls, devices, names, numerical, versions
from jaxlock.diagnosis.finding import DOCTOR, Finding

__all__ = ["explain", "explain_blocks"]

# A line gets the findings of the first rule that has any: in this order, and then as defined.
_RULES = [*rules_in(versions, devices), *devices.KNOWN_MESSAGES]
_RULES += rules_in(behaviours, numerical, names, calls)
_CUES = sorted({cue for each in _RULES for cue in each.cues})
_CRASH = re.compile(
    r"Segmentation fault|SIGSEGV|core dumped|Fatal Python error|Illegal instruction"
)
#: A traceback's source lines hold the messages too, before they are filled in.
_SOURCE_LINE = re.compile(r"\braise \w|\{\w[\w.!]*\}|^\W*\d* *(#|msg\b|f?[\"'])")
_MOST_FINDINGS, _MOST_READINGS, _MOST_REPEATS = 30, 2_000, 8


def explain(text: str, jax: str | None = None) -> list[Finding]:
    """Return the findings in a log, errors first. `jax` is the release that failed, if known.

    There is always a finding: where the text shows no skew, its kind is `not_skew` or `unknown`.
    """
    pieces = (text[i : i + pasted.BLOCK] for i in range(0, len(text), pasted.BLOCK))
    return explain_blocks(pasted.lines(pieces), jax)


def explain_blocks(blocks: Iterable[str], jax: str | None = None) -> list[Finding]:
    reader = _Reader(jax)
    for text, start, end in _windows(blocks):
        reader.read(text, start, end)
    return reader.findings()


def _windows(blocks: Iterable[str]) -> Iterator[tuple[str, int, int]]:
    """Yield each part of the log once, as a range in a text that also holds what surrounds it."""
    text, start = "", 0
    for block in blocks:
        text += block
        if len(text) - start > 2 * LOOK_AHEAD:
            edge = len(text) - LOOK_AHEAD
            end = text.rfind("\n", max(start, edge - LONGEST), edge) + 1 or edge
            yield text, start, end
            text, start = text[max(0, end - LOOK_BACK) :], min(end, LOOK_BACK)
    yield text, start, len(text)


def _line_at(text: str, position: int) -> tuple[int, int]:
    """Return the start and end of the line at this position, or of a part of a very long one."""
    floor, ceiling = max(0, position - LONGEST // 2), position + LONGEST // 2
    end = text.find("\n", position, ceiling)
    return text.rfind("\n", floor, position) + 1 or floor, end if end >= 0 else ceiling


class _Reader:
    def __init__(self, jax: str | None) -> None:
        self.jax = jax
        self.found: dict[tuple[object, ...], Finding] = {}
        self.readings: Counter[str] = Counter()
        self.total = 0
        self.last_error = self.crash = ""
        self.last_explained = False

    def read(self, text: str, start: int, end: int) -> None:
        hits: dict[tuple[int, int], None] = {}
        for cue in _CUES:
            position = text.find(cue, start, end + len(cue) - 1)
            while position >= 0:
                hits[line := _line_at(text, position)] = None
                position = text.find(cue, line[1], end + len(cue) - 1)
        explained = {line for line in sorted(hits) if self.examine(Event(text, *line, self.jax))}
        if any(x in text for x in ("fault", "SIG", "dumped", "Fatal", "Illegal")):
            self.crash = found[0] if (found := _CRASH.search(text, start, end)) else self.crash
        position = end
        while (position := text.rfind("Error", start, position)) >= 0:
            line = _line_at(text, position)
            if error := frames.ERROR.search(text[line[0] : line[1]]):
                self.last_error = text[line[0] + error.start() : line[1]]
                self.last_explained = line in explained
                break
            position = line[0]

    def examine(self, event: Event) -> bool:
        line, is_error = event.line, frames.ERROR.search(event.line[:200])
        if _SOURCE_LINE.search(line[:200]) and not is_error:
            return False
        for each in (each for each in _RULES if any(cue in line for cue in each.cues)):
            found = re.search(each.pattern, line)
            if not found and is_error:  # a terminal may have broken the line in two
                found = re.search(each.pattern, " ".join([line, *event.after[:1]]))
            if not found or found.start() > len(line):
                continue
            if self.readings[found[0]] >= _MOST_REPEATS:
                return True
            if self.total >= _MOST_READINGS:
                return False
            findings = list(each.read(event, found))
            if findings or event.has_read_frames:
                self.total += 1
                self.readings[found[0]] += 1
            for finding in findings:
                self.keep(finding)
            if findings:
                return True
        return False

    def keep(self, finding: Finding) -> None:
        """Keep a finding once. A fault is often printed many times, not always with its frames."""
        what = finding.symbol or finding.cause or finding.message
        same = [x for x in self.found if x[0] == what and (finding.symbol or x[1] == finding.kind)]
        if finding.package:
            for key in same:
                if key[2] is None and self.found[key].kind != "not_skew":
                    del self.found[key]
        elif any(key[2] and finding.kind != "not_skew" for key in same):
            return
        if len(self.found) < _MOST_FINDINGS * (2 if finding.severity == "error" else 1):
            self.found.setdefault((what, finding.kind, finding.package), finding)

    def findings(self) -> list[Finding]:
        found = sorted(self.found.values(), key=lambda each: each.severity)
        answered = any(x.severity == "error" or x.kind in ("not_skew", "unknown") for x in found)
        unexplained = self.crash or (self.last_error and not self.last_explained)
        if not found or (unexplained and not answered):
            found.append(Finding("warning", "unknown", self.no_clue(), fix=DOCTOR))
        return found

    def no_clue(self) -> str:
        look = "`jaxlock doctor` examines the environment itself."
        if self.crash:
            return (
                f"A crash ({self.crash}) does not show its cause, so jaxlock cannot tell whether "
                "this is version skew. A plugin from another release than jaxlib can cause one. "
                f"{look}"
            )
        if not self.last_error:
            return f"This text has no error that jaxlock knows, so it cannot tell. {look}"
        error = short(self.last_error)
        message = f'jaxlock cannot tell whether this is version skew: "{error}". {look}'
        if not error.startswith("AssertionError"):
            return message
        last = api.load().span(api.load().listed("behaviours", "first_random_numbers"))[1]
        hint = f"If numbers have changed: after jax {last}, a seed gives other random ones."
        return f"{message} {hint}"
