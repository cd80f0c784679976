"""One line of a log that may say something, with what surrounds it, and the rules that read it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from jaxlock import api
from jaxlock.diagnosis.advice import suits_python
from jaxlock.diagnosis.explain import frames
from jaxlock.diagnosis.explain.frames import Frame
from jaxlock.diagnosis.finding import Finding

LOOK_BACK, LOOK_AHEAD, LONGEST = 40_000, 4_000, 2_000

VERSION = r"([0-9]{1,9}(?:\.[0-9]{1,9}){1,4})"

_PYTHON = re.compile(r"(?i)python(3)\.?([0-9]{1,2})[/\\]")
_STATED = re.compile(r"(?m)^\W{0,4}jax(?:==|: +| +)v?(\d\.\d+\.[\d.]*\d)\s*$")


@dataclass(frozen=True)
class Event:
    text: str
    """A part of the log, in which the line runs from `start` to `end`."""
    start: int
    end: int
    jax: str | None = None
    """The release that failed, if the caller knows it."""

    @cached_property
    def line(self) -> str:
        return self.text[self.start : min(self.end, self.start + LONGEST)]

    @cached_property
    def after(self) -> list[str]:
        return self.text[self.end + 1 : self.end + LOOK_AHEAD].split("\n")[:40]

    @cached_property
    def near(self) -> str:
        return self.text[max(0, self.start - LOOK_BACK) : self.start + LOOK_AHEAD]

    @cached_property
    def frames(self) -> list[Frame]:
        before = self.text[max(0, self.start - LOOK_BACK) : self.start].split("\n")[:-1]
        return frames.around([x[:LONGEST] for x in before], self.line, self.after)

    @property
    def has_read_frames(self) -> bool:
        """Whether a rule has asked for `frames`, which is the costly part of reading a line."""
        return "frames" in vars(self)

    @property
    def caller(self) -> Frame | None:
        """The last frame outside JAX and the standard library."""
        return next((x for x in reversed(self.frames) if not x.in_jax and not x.standard), None)

    @property
    def last(self) -> Frame | None:
        """The frame that asked for a name. A module's `__getattr__` only refuses it."""
        hooks = ("getattr", "__getattr__")
        asking = (x for x in reversed(self.frames) if not x.standard and x.function not in hooks)
        return next((x for x in asking if not x.path.endswith("/deprecations.py")), None)

    @cached_property
    def possible(self) -> int:
        """The releases of JAX that could have written this."""
        index = api.load()
        stated = set(_STATED.findall(self.near))
        if known := index.bit(self.jax or (stated.pop() if len(stated) == 1 else "")):
            return known
        python = _PYTHON.search(" ".join(frame.path for frame in self.frames) + self.line)
        return (python and suits_python(index, f"3.{python[2]}")) or index.every


Reading = Callable[[Event, re.Match[str]], Iterable[Finding]]


@dataclass(frozen=True)
class Rule:
    cues: tuple[str, ...]
    """One of these is in every line that the pattern matches. Finding them is much faster."""
    pattern: str
    read: Reading


def rule(cues: str, pattern: str = "") -> Callable[[Reading], Rule]:
    """Make a function into a rule. Cues are separated by `|`. With no pattern, any is enough."""
    split = tuple(cues.split("|"))
    return lambda read: Rule(split, pattern or "|".join(map(re.escape, split)), read)


def rules_in(*modules: object) -> list[Rule]:
    return [each for module in modules for each in vars(module).values() if isinstance(each, Rule)]


def owner(frame: Frame | None) -> str | None:
    return frame.package if frame else None


def whose(frame: Frame | None) -> str:
    """Return whose code a frame is, as the subject of a sentence."""
    if not frame:
        return "The code"
    return f"{frame.package} ({frame})" if frame.package else f"The code at {frame}"
