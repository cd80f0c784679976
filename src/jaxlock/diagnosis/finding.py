"""What `explain` and `doctor` report, in a form that is safe to paste in public."""

import contextlib
import os
import re
import shlex
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from jaxlock._util import shell
from jaxlock._util.console import coloured, printable
from jaxlock.errors import redact

__all__ = ["Finding"]
Kind = Literal[
    "removed_api",
    "library_too_new",
    "changed_signature",
    "deprecated_api",
    "behaviour_change",
    "jax_jaxlib_mismatch",
    "third_party_skew",
    "plugin_mismatch",
    "cuda_environment",
    "tpu_environment",
    "broken_install",
    "known_fault",
    "not_skew",
    "unknown",
]
Severity = Literal["error", "warning"]
Topic = Literal["line", "untested_release", "edit", "other"]

DOCTOR = "jaxlock doctor"
_HOMES = re.compile(r"(?i)(?:/home/|/Users/|\b[a-z]:[\\/]+Users[\\/]+)[^\\/\s]+")


class Advice(str):
    """A way out whose topic is known, so that a report can drop it whatever its wording."""

    topic: Topic

    def __new__(cls, text: str, topic: Topic = "other") -> "Advice":
        advice = super().__new__(cls, text)
        advice.topic = topic
        return advice


@dataclass(frozen=True)
class Finding:
    severity: Severity
    kind: Kind
    message: str
    package: str | None = None
    symbol: str | None = None
    jax: tuple[str | None, str | None] = (None, None)
    """The oldest and newest release that have the symbol."""
    line: str | None = None
    fix: str | None = None
    """A command."""
    ways: tuple[str, ...] = ()
    """The other ways out."""
    requirements: tuple[str, ...] = field(default=(), compare=False)
    """What to install in order to repair it, where that is known."""
    cause: str | None = field(default=None, compare=False)
    """Shared by the findings that one fault gives, where they have no symbol and differ in text."""
    library_fix: str | None = field(default=None, compare=False)
    """A requirement that repairs it by moving the library, so that JAX can stay."""
    unreproduced_source: str | None = field(default=None, compare=False)
    """The URL that the answer was read from, if we have not reproduced the failure."""

    def fixed_by(self, *requirements: str) -> "Finding":
        """Return it with a fix that installs these requirements with pip."""
        return replace(self, fix=install(requirements), requirements=requirements)

    def with_ways(self, *ways: str) -> "Finding":
        return replace(self, ways=(*self.ways, *ways))

    def on_line(self, line: str | None, fix: str | None) -> "Finding":
        return replace(self, line=line, fix=fix)

    def ways_except(self, *topics: Topic) -> tuple[str, ...]:
        return tuple(x for x in self.ways if not (isinstance(x, Advice) and x.topic in topics))

    def plain(self) -> dict[str, object]:
        source = self.unreproduced_source
        return {
            "severity": self.severity,
            "kind": self.kind,
            "package": self.package and printable(self.package),
            "symbol": self.symbol and printable(self.symbol),
            "jax": {"min": self.jax[0], "max": self.jax[1]},
            "line": self.line,
            "message": public(" ".join([self.message, *self.ways])),
            "fix": self.fix and printable(self.fix),
            **({"reproduced": False, "source": source} if source else {}),
        }

    def text(self) -> str:
        label = coloured("error", False) if self.severity == "error" else self.severity
        lines = [_wrapped(f"{label}: {public(self.message)}", "  ")]
        lines += (_wrapped(f"  - {public(way)}", "    ") for way in self.ways)
        if source := self.unreproduced_source:
            note = f"  We have not reproduced this failure. The answer comes from {source}"
            lines.append(_wrapped(note, "  "))
        return "\n".join([*lines, *([f"  fix: {printable(self.fix)}"] if self.fix else [])])


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(
        text, 100, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def report(findings: Iterable[Finding]) -> dict[str, object]:
    return {"findings": [finding.plain() for finding in findings]}


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def status(findings: Iterable[Finding]) -> int:
    return int(has_error(findings))


def _user() -> str | None:
    import getpass

    with contextlib.suppress(OSError, KeyError, ImportError):
        return getpass.getuser()
    return None


def _home() -> str | None:
    home = os.path.expanduser("~").rstrip("/\\")
    return home if len(home) > 2 else None


def public(text: str) -> str:
    """Return it less control characters, credentials, and the user's home and name."""
    text = printable(redact(text))
    if home := _home():
        text = re.sub(rf"(?<![\w.]){re.escape(home)}(?![\w.-])", "~", text)
    if user := _user():
        text = re.sub(rf"(?<=[/\\]){re.escape(user)}(?![\w.-])", "$USER", text)
    return _HOMES.sub("~", text)


def shell_path(path: str) -> str:
    """Return a path that a shell expands to this one, and that hides who the user is."""
    home, user = _home(), _user()
    if os.name == "nt":
        inside = home and path.startswith(home + os.sep)
        return f'"$HOME{path[len(home or "") :]}"' if inside else f'"{path}"'
    start = ""
    if home and path.startswith(home + "/"):
        start, path = "~/", path[len(home) + 1 :]
    named = user if os.environ.get("USER") == user else None
    parts = ('"$USER"' if x == named else x and shlex.quote(x) for x in path.split("/"))
    return start + "/".join(parts)


def install(requirements: Sequence[str], installer: str = "pip install") -> str:
    return " ".join([installer, *map(_quoted, requirements)])


def _quoted(requirement: str) -> str:
    """Quote it for a shell. Double quotes suit all shells, and are safe for a usual requirement."""
    if re.fullmatch(r"\w[\w.=-]*", requirement):
        return requirement
    usual = re.fullmatch(r"\w[\w.=<>,*+\[\]-]*", requirement)
    return f'"{requirement}"' if usual else shell.quote(requirement)
