"""One line of a log that may say something, with what surrounds it, and the rules that read it."""

import itertools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from jaxlock import api
from jaxlock.diagnosis.advice import suits_python
from jaxlock.diagnosis.explain import frames, installed
from jaxlock.diagnosis.explain.frames import Frame
from jaxlock.diagnosis.explain.installed import Installed
from jaxlock.diagnosis.explain.setting import PYTHON_IN_PATH, Setting
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.known_failures import Area, Role

LOOK_BACK, LOOK_AHEAD, LONGEST = 40_000, 4_000, 2_000

VERSION = r"([0-9]{1,9}(?:\.[0-9]{1,9}){1,4})"


@dataclass(frozen=True)
class Event:
    text: str
    """A part of the log, in which the line runs from `start` to `end`."""
    start: int
    end: int
    jax: str | None = None
    """The release that failed, if the caller knows it."""
    head: str = ""
    """The start of a long log, where programs print their versions and devices."""
    may_read_files: bool = False
    """Whether to look for the traceback's environment on this machine."""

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
    def setting(self) -> Setting:
        return Setting(f"{self.head}\n{self.near}")

    @cached_property
    def stated(self) -> dict[str, str]:
        """The versions that the log, the environment or the caller gives."""
        read = self.installed.stack.versions if self.installed else {}
        return self.setting.versions | read | ({"jax": self.jax} if self.jax else {})

    @cached_property
    def python(self) -> str | None:
        """The minor version of the Python that failed."""
        in_path = PYTHON_IN_PATH.search(" ".join(frame.path for frame in self.frames) + self.line)
        return f"3.{in_path[1]}" if in_path else self.setting.python

    @cached_property
    def installed(self) -> Installed | None:
        """The environment that the frames lead to, if it is on this machine."""
        return installed.find(self._printed_frames) if self.may_read_files else None

    @cached_property
    def frames(self) -> list[Frame]:
        if not (found := self.installed):
            return self._printed_frames
        return [replace(x, distribution=found.owner(x.inside)) for x in self._printed_frames]

    @cached_property
    def _printed_frames(self) -> list[Frame]:
        before = self.text[max(0, self.start - LOOK_BACK) : self.start].split("\n")[:-1]
        return frames.around([x[:LONGEST] for x in before], self.line, self.after)

    @property
    def was_costly(self) -> bool:
        """Whether a rule has looked beyond the line, which is the costly part of reading it."""
        return "_printed_frames" in vars(self) or "near" in vars(self)

    @property
    def caller(self) -> Frame | None:
        """The last frame outside JAX and the standard library."""
        return next((x for x in reversed(self.frames) if not x.in_jax and not x.standard), None)

    @property
    def last(self) -> Frame | None:
        """The frame that asked for a name. A module's `__getattr__` only refuses it."""
        hooks = ("getattr", "__getattr__")
        every = self.frames
        if every and (refuser := every[-1].package) and "raise AttributeError" in every[-1].source:
            own = itertools.takewhile(lambda x: x.package == refuser, reversed(every))
            depth = max((n for n, x in enumerate(own, 1) if x.function in hooks), default=0)
            every = every[: len(every) - depth]  # the functions that it calls only refuse too
        asking = (x for x in reversed(every) if not x.standard and x.function not in hooks)
        return next((x for x in asking if not x.path.endswith("/deprecations.py")), None)

    def distribution_of(self, module: str) -> str | None:
        """Return the distribution that has a dotted module."""
        listed = self.installed and self.installed.owner_of_module(module)
        return listed or frames.likely_distribution(module)

    def named(self, package: str) -> str:
        """Return a package's name, with its version if that is known."""
        return f"{package} {self.stated[package]}" if package in self.stated else package

    @cached_property
    def possible(self) -> int:
        """The releases of JAX that could have written this."""
        index, stated = api.load(), self.stated.get("jax", "")
        of_series = index.where(lambda x: x.version.startswith(f"{stated}."))  # as in "jax 0.10"
        return index.bit(stated) or of_series or self.on_this_python

    @cached_property
    def on_this_python(self) -> int:
        index = api.load()
        return (self.python and suits_python(index, self.python)) or index.every

    def failing(self, lacking: int) -> int:
        """Return which of these releases it may be. A version that a person typed can be wrong."""
        return lacking & self.possible or (0 if self.jax else lacking & self.on_this_python)


Reading = Callable[[Event, re.Match[str]], Iterable[Finding]]


@dataclass(frozen=True)
class Rule:
    cues: tuple[str, ...]
    """One of these is in every line that the pattern matches. Finding them is much faster."""
    pattern: str
    read: Reading
    area: Area = "program"
    role: Role = "cause"


def rule(
    cues: str, pattern: str = "", area: Area = "program", role: Role = "cause"
) -> Callable[[Reading], Rule]:
    """Make a function into a rule. Cues are separated by `|`. With no pattern, any is enough."""
    split = tuple(cues.split("|"))
    return lambda read: Rule(split, pattern or "|".join(map(re.escape, split)), read, area, role)


def rules_in(*modules: object) -> list[Rule]:
    return [each for module in modules for each in vars(module).values() if isinstance(each, Rule)]


def owner(frame: Frame | None) -> str | None:
    return frame.package if frame else None


def whose(frame: Frame | None) -> str:
    """Return whose code a frame is, as the subject of a sentence."""
    if not frame:
        return "The code"
    return f"{frame.package} ({frame})" if frame.package else f"The code at {frame}"
