"""Finds the exception that ended a program, and puts the findings in order around it."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from jaxlock.diagnosis.explain import frames
from jaxlock.diagnosis.explain.event import LONGEST, LOOK_BACK, Event
from jaxlock.diagnosis.explain.frames import Frame
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.known_failures import Area, Role

_CHAINED = re.compile(
    r"During handling of the above exception|The above exception was the direct cause"
    r"|The preceding stack trace is the source|because of the following error|The error was:"
)
#: Exceptions that only pass on the failure of a child process, a worker or an earlier import.
_PASSES_ON = re.compile(
    r"(CalledProcess|ChildFailed|Process\w+|Broken\w+|Import|System|CellExecution|Task)"
    r"(Error|Exception)|KeyboardInterrupt|[Ff]ailed to import|^Error"
)
_OF_A_DEVICE = re.compile(r"(?i)(Xla|Jax)RuntimeError|device|backend|[gt]pu|cuda|platform|INTERNAL")
_SEVERAL_RUNS = re.compile(r"(?m)^(FAILED|ERROR) \S+(::|\.py)|^_{3,} .* _{3,}$|^E {3,}")
_DEPTH: dict[Role, int] = {"notice": 0, "fallback": 1, "symptom": 2, "cause": 3}
#: Begins the note on hidden frames that JAX adds to an exception.
_NOTE_OF_JAX = "-" * 20
_ONLY_ANNOUNCES = re.compile(r"^$|:$|Exception encountered when calling")
_NOT_THE_MESSAGE = re.compile(
    r"E |[-=_`*]{3}|[$>#(\[]|[IWEF]\d{4} |\d{4}-\d\d|Traceback|File |During handling"
    r"|The above|For simplicity|(WARNING|INFO|ERROR|FAILED)\b|\S+\.py:\d"
)
_EARLIER = "Earlier in the log, and not what ended the program"


@dataclass(frozen=True)
class Clue:
    finding: Finding
    area: Area
    role: Role
    position: int
    """Where in the log it last stands."""

    def explains(self, other: "Clue") -> bool:
        """Whether the other is only what follows from this."""
        if self.area != other.area or not _DEPTH[self.role] > _DEPTH[other.role] > 0:
            return False
        of_the_machine = self.area != "program" and self.finding.kind == "not_skew"
        of_the_machine |= self.area == "device" and other.role == "fallback"
        return self.finding.severity == "error" or of_the_machine or self.role == "symptom"


@dataclass(frozen=True)
class Raised:
    """An exception, as a traceback shows it."""

    name: str
    """Its class, with the module if that was printed."""
    lines: tuple[str, ...]
    """Its message, and what follows it in the log."""
    frames: tuple[Frame, ...]

    @property
    def kind(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def message(self) -> str:
        return self.lines[0] if self.lines else ""

    def __str__(self) -> str:
        return f"{self.name}: {self.message}" if self.message else self.name


@dataclass(frozen=True)
class Ending:
    """The last exception in a log."""

    event: Event
    offset: int
    """Where the event's text starts in the log."""
    error: str

    @cached_property
    def start(self) -> int:
        """Where in the log the first exception of its chain stands."""
        text, position = self.event.text, self.event.start
        floor, start, is_linked = max(0, position - LOOK_BACK), position, False
        for line in reversed(text[floor:position].split("\n")[:-1]):
            position -= len(line) + 1
            is_linked = is_linked or bool(_CHAINED.search(line))
            if frames.raised_in(line):
                # One right below another, with no frames of its own, is a part of its message.
                if not is_linked and text.count("\n", position, start) > 1:
                    break
                start, is_linked = position, False
        return self.offset + start

    def raised(self) -> Raised:
        """Return the exception. Its message may begin on the line after its name."""
        name, colon, first = self.error.strip().partition(":")
        rank = frames.rank_of(self.event.line)
        own = (x for x in self.event.after if frames.rank_of(x) == rank) if colon else ()
        rest = itertools.takewhile(lambda x: not x.startswith(_NOTE_OF_JAX), own)
        lines = (x.strip() for x in (first, *(x.partition(rank)[2] if rank else x for x in rest)))
        return Raised(name, (*filter(None, lines),), (*self.event.frames,))

    def in_full(self) -> "Ending":
        """Return it or, if it is pytest's summary, the same exception where it has its frames."""
        event, name = self.event, re.escape(self.error.partition(":")[0])
        if not re.search(r"\b(FAILED|ERROR) \S+.* - ", event.line):
            return self
        shown = re.compile(rf"(?m)(?:^|\s)E {{2,}}({name}:.*)")
        every = [*shown.finditer(event.text, max(0, event.start - LOOK_BACK), event.start)]
        if not every:
            return self
        start = event.text.rfind("\n", 0, every[-1].start(1)) + 1
        return Ending(replace(event, start=start, end=every[-1].end()), self.offset, every[-1][1])

    @cached_property
    def words(self) -> str:
        """Its message on one line, without what the log goes on with."""
        parts = [self.error.partition(":")[2].strip()]
        if frames.rank_of(self.event.line):
            return parts[0] or self.raised().message
        for line in map(str.strip, self.event.after[:8]):
            is_open = bool(_ONLY_ANNOUNCES.search(parts[-1]))
            if _NOT_THE_MESSAGE.match(line) or len(parts) > 3 or not (line or is_open):
                break
            parts += filter(None, [line])
        return " ".join(parts).strip()

    def first_of_chain(self) -> str | None:
        """Return the exception that this one followed from, if there is one."""
        start = self.start - self.offset
        line = self.event.text[start : start + LONGEST].partition("\n")[0]
        return frames.raised_in(line) if start < self.event.start else None

    def may_follow_from(self, clue: Clue) -> bool:
        """Whether an earlier finding can be the reason for it, or another run's own failure."""
        event = self.event
        if frames.rank_of(event.line) or _SEVERAL_RUNS.search(event.near):
            return True
        if clue.area == "device" and _OF_A_DEVICE.search(self.error):
            return True
        if clue.area == "install" and clue.finding.package in {x.package for x in event.frames}:
            return True
        is_routine = clue.role == "fallback" and clue.finding.severity == "warning"
        return not is_routine and bool(_PASSES_ON.search(self.error))


def ranked(
    clues: Iterable[Clue], ending: Ending | None, general: Finding, crashed: bool
) -> list[Finding]:
    """Return the findings with that of the ending first, less those that a cause explains.

    `general` stands for an ending or a crash that no clue explains.
    """
    every = sorted(clues, key=lambda each: each.position)
    notices = [each.finding for each in every if each.role == "notice"]
    real = [each for each in every if each.role != "notice"]
    kept = [each for each in real if not any(other.explains(each) for other in real)]
    at_the_end = [each for each in real if not ending or each.position >= ending.start]
    last = [x for x in kept if any(x is y or x.explains(y) for y in at_the_end)]
    earlier = [each for each in kept if each not in last]

    findings = [each.finding for each in last]
    if any(each.severity == "error" for each in findings):
        findings += (each.finding for each in earlier)
    else:
        reasons = [x for x in earlier if ending and ending.may_follow_from(x)]
        findings += (each.finding for each in reasons)
        answered = any(x.severity == "error" or x.kind != "deprecated_api" for x in findings)
        has_error = any(x.severity == "error" for x in findings)
        if (ending and not answered) or (crashed and not has_error and not ending):
            # Where a warning may be the crash's cause, that stays the answer.
            after = [replace(general, severity="warning")]
            findings = findings + after if answered else [general, *findings]
        findings += (each.finding.doubted(_EARLIER) for each in earlier if each not in reasons)
    findings.sort(key=lambda each: each.severity)
    if not any(each.severity == "error" for each in findings):
        findings += notices
    return findings or [general]
