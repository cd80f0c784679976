"""The fixes that a finding can offer. Code decides by their types, and renders a command last."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from jaxlock._util import shell
from jaxlock.diagnosis.privacy import shell_path


class Fix(Protocol):
    def command(self) -> str: ...


@dataclass(frozen=True)
class UseLine:
    """Install a line into a new environment."""

    line: str
    target: str | None = None

    def command(self) -> str:
        target = f" --target {self.target}" if self.target else ""
        return f"jaxlock install jax-{self.line} --line {self.line}{target}"


@dataclass(frozen=True)
class Install:
    """Install requirements into the user's own environment."""

    requirements: tuple[str, ...]
    installer: str = "pip install"
    find_links: str | None = None

    def command(self) -> str:
        page = ["-f", self.find_links] if self.find_links else []
        return " ".join([self.installer, *_quoted(self.requirements), *page])


@dataclass(frozen=True)
class Uninstall:
    packages: tuple[str, ...]
    python: str

    def command(self) -> str:
        return " ".join([shell_path(self.python), "-m pip uninstall -y", *_quoted(self.packages)])


@dataclass(frozen=True)
class Restore:
    """Bring an environment back to its lock. With no prefix, it is the project's."""

    prefix: str | None = None

    def command(self) -> str:
        return f"jaxlock install {shell_path(self.prefix)}" if self.prefix else "jaxlock install"


@dataclass(frozen=True)
class Relock:
    """Lock the project again, on another line or with more requirements."""

    line: str | None = None
    requirements: tuple[str, ...] = ()

    def command(self) -> str:
        added = "".join(f" --with {each}" for each in _quoted(self.requirements))
        return f"jaxlock init{f' --line {self.line}' if self.line else ''}{added}"


@dataclass(frozen=True)
class Unset:
    variable: str
    keep: str = ""
    """The part of its value that must stay."""

    def command(self) -> str:
        if self.keep:
            return f"export {self.variable}={shell.quote(self.keep)}"
        return f"unset {self.variable}"


@dataclass(frozen=True)
class Rewrite:
    def command(self) -> str:
        return "jaxlock migrate"


@dataclass(frozen=True)
class RunDoctor:
    """The log does not show enough, so the environment must be examined."""

    python: str | None = None

    def command(self) -> str:
        return "jaxlock doctor" + (f" --python {shell_path(self.python)}" if self.python else "")


@dataclass(frozen=True)
class Repair:
    """The versions that cure it are not known, so `doctor` must find them by running a command."""

    python: str | None = None
    failing: tuple[str, ...] = ("COMMAND",)
    """The command that fails, or a word in its place."""

    def command(self) -> str:
        return " ".join([RunDoctor(self.python).command(), "--", *map(shell.quote, self.failing)])


DOCTOR, REPAIR = RunDoctor(), Repair()


def use_line(line: str | None) -> UseLine | None:
    return UseLine(line) if line else None


def _quoted(requirements: Iterable[str]) -> Iterable[str]:
    """Quote each for a shell. Double quotes suit all shells, and are safe for a usual one."""
    for each in requirements:
        if re.fullmatch(r"\w[\w.=-]*", each):
            yield each
        else:
            yield f'"{each}"' if re.fullmatch(r"\w[\w.=<>,*+\[\]-]*", each) else shell.quote(each)
