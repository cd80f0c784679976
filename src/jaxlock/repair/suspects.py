"""Reads from a failure which packages may not fit together, and what one of them lacks."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from jaxlock._util import files
from jaxlock.diagnosis.explain.frames import Frame
from jaxlock.environment import Distribution
from jaxlock.record import normalise
from jaxlock.repair import source
from jaxlock.requirement import is_lines_own
from jaxlock.trial.blame import Blame
from jaxlock.trial.result import Run
from jaxlock.trial.runner import Command

_CALLED = r"(?:(?P<outer>\w+)\.<locals>\.)?(?:(?P<cls>\w+)\.)?(?P<function>\w+)\(\)"
#: `name` is what is missing. It was looked for in a `module`, a `cls` or a `function`'s parameters.
_LACKS = [
    r"module '(?P<module>[\w.]+)' has no attribute '(?P<name>\w+)'",
    r"cannot import name '(?P<name>\w+)' from (?:partially \w+ module )?'(?P<module>[\w.]+)'",
    r"No module named '(?P<module>[\w.]+)\.(?P<name>\w+)'",
    r"Error: `?(?P<module>[\w.]+)\.(?P<name>\w+)`? +(?:was|is|has been) (?:removed|deprecated)",
    r"'(?:(?P<module>[\w.]+)\.)?(?P<cls>\w+)'(?: object)? has no attribute '(?P<name>\w+)'",
    rf"{_CALLED} got an unexpected keyword argument '(?P<name>\w+)'",
    rf"{_CALLED} (?:missing \d+ required|takes|got multiple)",
]
_IMPORT = re.compile(r"(?m)(?:^|[;\"'])\s*(?:from +([\w.]+) +import|import +([\w., ]+))")
_ADVISED = re.compile(r"Error: .*\bpip install (?:-\S+ )*['\"]?(\w[\w-]*)")
_MOST_CLASHES = 6


@dataclass(frozen=True)
class Lack:
    name: str = ""
    module: str = ""
    cls: str = ""
    function: str = ""
    outer: str = ""
    """The function in which that class or function is defined."""


@dataclass(frozen=True)
class Clash:
    caller: str | None
    """None stands for the user's own code."""
    provider: str
    """The package that the caller uses, and that may be of another time."""
    use: Frame | None
    """The caller's line."""


class Suspects:
    def __init__(self, run: Run, installed: Mapping[str, Distribution], command: Command) -> None:
        self.run, self.installed, self._command = run, installed, command
        self.blame, said = Blame(run, installed), run.failure.raised
        found = next(filter(None, (re.search(each, said) for each in _LACKS)), None)
        self.lack = Lack(**found.groupdict("")) if found else Lack()
        self.frames = [(name and _moved_as(name), frame) for name, frame in self.blame.frames]
        """Innermost first, each with its package."""
        first: dict[tuple[str | None, str], Clash] = {}
        for each in (*self._from_the_error(), *self._from_the_frames()):
            if each.caller != each.provider and each.provider in installed:
                first.setdefault((each.caller, each.provider), each)
        self.clashes = [*first.values()][:_MOST_CLASHES]
        """The likeliest first."""

    @property
    def packages(self) -> list[str]:
        """Those of the likeliest clash, or else the one in which the failure lies."""
        named = [x for each in self.clashes[:1] for x in (each.provider, each.caller)]
        return [*dict.fromkeys(filter(None, [*named, *(name for name, _ in self.frames[:1])]))]

    @property
    def running(self) -> list[str]:
        """Those whose code is in the traceback, innermost first."""
        return [*dict.fromkeys(name for name, _ in self.frames if name)]

    def _may_use(self, caller: str | None, provider: str) -> bool:
        """A library that only calls its own user back, as `jit` does, is not that one's caller."""

        def declares(user: str, name: str) -> bool:
            text = self.installed[user].text("METADATA") if user in self.installed else ""
            return name in map(normalise, re.findall(r"(?m)^Requires-Dist: *([\w.-]+)", text))

        if not caller or caller == provider:
            return not caller
        return declares(caller, provider) or not (caller == "jax" or declares(provider, caller))

    @property
    def missing_module(self) -> str | None:
        """The top-level module that is not installed, or that the error says to install."""
        advised = _ADVISED.search(self.run.failure.raised)
        module = self.blame.missing_module or (advised and advised[1].replace("-", "_"))
        return module.partition(".")[0] if module else None

    def _from_the_error(self) -> Iterator[Clash]:
        """Yield the package that lacks something, with the innermost other code that ran."""
        modules = [self.lack.module, *self.blame.named_modules]
        providers = [*filter(None, map(self.blame.owner, filter(None, modules)))]
        for provider in map(_moved_as, providers or self._defining()):
            outer = (pair for pair in self.frames if self._may_use(pair[0], provider))
            caller, use = next(outer, (None, None))
            yield Clash(caller, provider, use)

    def _from_the_frames(self) -> Iterator[Clash]:
        """Yield each call from one package into another, and what the innermost code imports."""
        calls = [
            Clash(caller, provider, use)
            for (provider, _), (caller, use) in zip(self.frames, self.frames[1:], strict=False)
            if provider and self._may_use(caller, provider)
        ]
        caller, use = self.frames[0] if self.frames else (None, None)
        imported = [Clash(caller, name, use) for name in self._imported(use)]
        yield from (*calls[:1], *imported[:2], *calls[1:], *imported[2:])

    def _imported(self, frame: Frame | None) -> list[str]:
        """Return the packages that a file imports, led by those that its failing line names."""
        text = self._text_of(frame) if frame else ""
        if not (frame and frame.inside):
            words = [*self._command.text]
            text += "\n".join(["", *words, *(self._read(x) for x in words if x.endswith(".py"))])
        line = frame.source if frame else ""
        found: dict[str, bool] = {}
        for statement in _IMPORT.finditer(text):
            rest = text[statement.end() :].partition("\n")[0]
            is_used = bool({*re.findall(r"\w+", statement[0] + rest)} & {*re.findall(r"\w+", line)})
            for module in (statement[1] or statement[2]).split(","):
                if name := self.blame.owner(module.strip().partition(" ")[0]):
                    found[_moved_as(name)] = found.get(_moved_as(name)) or is_used
        own = frame and frame.inside and self.blame.owner(frame.inside)
        return sorted(found.keys() - {own}, key=lambda x: (not found[x], x == "numpy", x))

    def _text_of(self, frame: Frame) -> str:
        owner = self.blame.owner(frame.inside) if frame.inside else None
        if owner and frame.inside:
            return source.text_in(self.installed[owner], frame.inside)
        return self._read(frame.path)

    def _read(self, path: str) -> str:
        with contextlib.suppress(OSError):
            return files.decoded(Path(self._command.folder or "", path).read_bytes(), "replace")
        return ""

    def _defining(self) -> list[str]:
        """Return the packages that define the class or the function which the error names."""
        lack, innermost = self.lack, self.frames[0][1] if self.frames else None
        if not (lack.cls or lack.function):
            return []
        function = lack.outer or (not lack.cls and lack.function)
        pattern = rf"\bdef {function}\(" if function else rf"\bclass {lack.cls}\b"
        near = [*self._imported(innermost), *filter(None, (name for name, _ in self.frames))]
        for among in (dict.fromkeys(near), [x for x in self.installed if x not in near]):
            known = (name for name in among if name in self.installed)
            if found := [x for x in known if source.mentions(self.installed[x], pattern)]:
                return found[:2]
        return []


def _moved_as(name: str) -> str:
    """jaxlib and the plugins move only with jax."""
    return "jax" if is_lines_own(name) and not name.startswith("nvidia") else name
