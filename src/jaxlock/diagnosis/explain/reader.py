"""Goes through a log once, in constant memory, and gives each telling line to the rules."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from jaxlock.diagnosis.explain import crashes, frames, rules
from jaxlock.diagnosis.explain.ending import Clue, Ending
from jaxlock.diagnosis.explain.event import LONGEST, LOOK_AHEAD, LOOK_BACK, Event, Rule
from jaxlock.diagnosis.explain.rules import devices
from jaxlock.diagnosis.finding import Finding

#: A traceback's source lines hold the messages too, before they are filled in.
_SOURCE_LINE = re.compile(
    r"\braise \w|[\"'][^\"']*\{[A-Za-z_][\w.!]*\}|^\W*\d* *(#|msg\b)|^\W*?(\s\s|\d+ +)f?[\"']"
)
_IN_EXCEPTIONS = ("Error", "Exception", "Interrupt", ".errors.", ".exceptions.")
_NO_DIGITS = str.maketrans("", "", "0123456789")
_HEAD = 20_000
#: Searching for every cue is slow, so only this many characters of huge lines are read whole.
_HUGE_LINE, _READ_WHOLE = 20_000, 10**6
_MOST_FINDINGS, _MOST_READINGS, _MOST_REPEATS = 30, 500, 8

Key = tuple[object, ...]


def _thinned(blocks: Iterable[str]) -> Iterator[str]:
    """Yield the log, less the middles of its huge lines once there have been many."""
    seen = 0
    for block in blocks:
        lines = block.split("\n")
        seen += (huge := sum(size for size in map(len, lines) if size > _HUGE_LINE))
        yield "\n".join(map(_ends_and_error, lines)) if huge and seen > _READ_WHOLE else block


def _ends_and_error(line: str) -> str:
    """Return a huge line's two ends, and between them the last exception that it reports."""
    if len(line) <= _HUGE_LINE:
        return line
    edge = LONGEST // 2
    at = max(line.rfind(word, edge // 2) for word in ("Error:", "Exception:"))
    start = line.rfind(" ", at - 100, at) + 1 or at - 100
    return "\n".join([line[:edge], line[start : at + edge] if at >= 0 else "", line[-edge:]])


def _windows(blocks: Iterable[str]) -> Iterator[tuple[str, int, int, int]]:
    """Yield each part of the log once, as a range in a text that also holds what surrounds it.

    The last number is where that text starts in the log.
    """
    text, start, offset = "", 0, 0
    for block in blocks:
        text += block
        if len(text) - start > 2 * LOOK_AHEAD:
            edge = len(text) - LOOK_AHEAD
            end = text.rfind("\n", max(start, edge - LONGEST), edge) + 1 or edge
            yield text, start, end, offset
            dropped = max(0, end - LOOK_BACK)
            text, start, offset = text[dropped:], end - dropped, offset + dropped
    yield text, start, len(text), offset


def _line_at(text: str, position: int) -> tuple[int, int]:
    """Return the start and end of the line at this position, or of a part of a very long one."""
    floor, ceiling = max(0, position - LONGEST // 2), position + LONGEST // 2
    end = text.find("\n", position, ceiling)
    return text.rfind("\n", floor, position) + 1 or floor, end if end >= 0 else ceiling


@functools.cache
def _cues() -> dict[str, tuple[str, list[int]]]:
    """Return each cue as it reads with no digits, and the places of the rules that have it."""
    table: dict[str, tuple[str, list[int]]] = {}
    for place, each in enumerate(rules.in_order()):
        for cue in each.cues:
            table.setdefault(cue, (cue.translate(_NO_DIGITS), []))[1].append(place)
    return table


class Reader:
    def __init__(self, jax: str | None, may_read_files: bool = False) -> None:
        self.jax, self.may_read_files, self.head = jax, may_read_files, ""
        self.clues: dict[Key, Clue] = {}
        self.events: dict[Key, Event] = {}
        """The line that gave each clue."""
        self.ending: Ending | None = None
        self.crash: Event | None = None
        """The last line that reports a fatal signal."""
        self._readings: Counter[Key] = Counter()
        self._answers: dict[Key, list[Key]] = {}

    def read(self, blocks: Iterable[str]) -> None:
        for text, start, end, offset in _windows(_thinned(blocks)):
            if not offset:
                self.head = text[:_HEAD]
            # A training log repeats a few lines with other numbers, so this is far shorter.
            gist = "\n".join(set(text[start:].translate(_NO_DIGITS).split("\n")))
            for line, places in sorted(_telling_lines(text, start, end, gist).items()):
                candidates = [rules.in_order()[place] for place in sorted(places)]
                self._examine(self._event(text, line, offset), candidates, offset)
            if (crash := crashes.last_in(text, start, end, gist)) is not None:
                self.crash = self._event(text, _line_at(text, crash), offset)
            if last := _last_exception(text, start, end, gist):
                self.ending = Ending(self._event(text, last[0], offset), offset, last[1])
        if self.ending and self._readings.total() >= _MOST_READINGS:
            self._readings.clear()  # however much came before it, the ending is read
            event = self.ending.event
            cued = [x for x in rules.in_order() if any(cue in event.line for cue in x.cues)]
            self._examine(event, cued, self.ending.offset)

    def _event(self, text: str, line: tuple[int, int], offset: int) -> Event:
        is_far = offset + line[0] > LOOK_BACK
        return Event(text, *line, self.jax, self.head if is_far else "", self.may_read_files)

    def _examine(self, event: Event, candidates: list[Rule], offset: int) -> None:
        """Keep the findings of the first rule that has any, or else one that cannot tell."""
        line, is_error = event.line, frames.ERROR.search(event.line[:200])
        if _SOURCE_LINE.search(line[:200]) and not is_error:
            return
        if devices.is_probe(line):  # its words depend on how jaxlib was built, and date nothing
            candidates = [each for each in candidates if each.area == "device"]
        position, doubts = offset + event.start, list[tuple[Key, Rule, list[Finding]]]()
        for each in candidates:
            found = re.search(each.pattern, line)
            if not found and is_error:  # a terminal may have broken the line in two
                found = re.search(each.pattern, " ".join([line, *event.after[:1]]))
            if not found or found.start() > len(line):
                continue
            reading: Key = id(each), found[0]
            is_spent = self._readings.total() >= _MOST_READINGS
            if is_spent or (self._readings[reading] >= _MOST_REPEATS and reading in self._answers):
                if self._seen_again(reading, position):
                    return
                if is_spent:
                    continue
            findings = list(each.read(event, found))
            if devices.is_probe_for_another_device(line):
                findings = [replace(x, severity="warning") for x in findings]
            self._readings[reading] += bool(findings or event.was_costly)
            if findings and all(finding.kind == "unknown" for finding in findings):
                doubts.append((reading, each, findings))
            elif findings and not (doubts and each.role != "cause"):
                doubts = [(reading, each, findings)]
                break
        for reading, each, findings in doubts[:1]:
            clues = (Clue(finding, each.area, each.role, position) for finding in findings)
            self._answers[reading] = [self._keep(clue, event) for clue in clues]

    def _seen_again(self, reading: Key, position: int) -> bool:
        for key in filter(self.clues.__contains__, self._answers.get(reading, ())):
            self.clues[key] = replace(self.clues[key], position=position)
        return reading in self._answers

    def _keep(self, clue: Clue, event: Event) -> Key:
        """Keep a finding once. A fault is often printed many times, not always with its frames."""
        finding = clue.finding
        what = finding.symbol or finding.cause or finding.message
        key: Key = what, finding.kind, finding.package
        same = [x for x in self.clues if x[0] == what and (finding.symbol or x[1] == finding.kind)]
        if finding.package:
            for other in same:
                if other[2] is None and other[1] != "not_skew":
                    del self.clues[other], self.events[other]
        elif finding.kind != "not_skew":
            key = next((other for other in same if other[2]), key)
        if key in self.clues:
            self.clues[key] = replace(self.clues[key], position=clue.position)
        else:
            if len(self.clues) >= _MOST_FINDINGS:  # the end of a log matters most
                oldest = min(self.clues, key=lambda x: _worth(self.clues[x]))
                del self.clues[oldest], self.events[oldest]
            self.clues[key], self.events[key] = clue, event
        return key


def _worth(clue: Clue) -> tuple[bool, int]:
    return clue.finding.severity == "error", clue.position


def _telling_lines(text: str, start: int, end: int, gist: str) -> dict[tuple[int, int], set[int]]:
    """Return the lines that hold a cue, each with the places of the rules to try."""
    lines: dict[tuple[int, int], set[int]] = {}
    for cue, (in_gist, places) in _cues().items():
        position = text.find(cue, start, end + len(cue) - 1) if in_gist in gist else -1
        while position >= 0:
            lines.setdefault(line := _line_at(text, position), set()).update(places)
            position = text.find(cue, line[1], end + len(cue) - 1)
    return lines


def _last_exception(
    text: str, start: int, end: int, gist: str
) -> tuple[tuple[int, int], str] | None:
    last = frames.after_last_frame(text, start, end)
    start = last[0][1] if last else start
    for word in (each for each in _IN_EXCEPTIONS if each in gist):
        position = end
        while (position := text.rfind(word, start, position)) >= 0:
            line = _line_at(text, position)
            if error := frames.raised_in(text[line[0] : line[1]]):
                last, start = (line, error), line[1]
                break
            position = line[0]
    return last
