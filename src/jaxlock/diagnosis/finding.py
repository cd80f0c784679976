"""What `explain` and `doctor` report, in a form that is safe to paste in public."""

import contextlib
import getpass
import os
import re
import shlex
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from jaxlock.console import coloured
from jaxlock.errors import redact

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
    "not_skew",
    "unknown",
]
Severity = Literal["error", "warning"]

DOCTOR = "jaxlock doctor"
_HOMES = re.compile(r"(?i)(?:/home/|/Users/|\b[a-z]:[\\/]+Users[\\/]+)[^\\/\s]+")
_SECRET = re.compile(r"(?i)\b(\w*(?:token|secret|password|api_?key)\w*\s*[=:]\s*)\S+")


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

    def plain(self) -> dict[str, object]:
        return {
            "severity": self.severity,
            "kind": self.kind,
            "package": self.package and printable(self.package),
            "symbol": self.symbol and printable(self.symbol),
            "jax": {"min": self.jax[0], "max": self.jax[1]},
            "line": self.line,
            "message": public(" ".join([self.message, *self.ways])),
            "fix": self.fix and printable(self.fix),
        }

    def text(self) -> str:
        label = coloured("error", False) if self.severity == "error" else self.severity
        lines = [_wrapped(f"{label}: {public(self.message)}", "  ")]
        lines += (_wrapped(f"  - {public(way)}", "    ") for way in self.ways)
        return "\n".join([*lines, *([f"  fix: {printable(self.fix)}"] if self.fix else [])])


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(
        text, 100, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def report(findings: Iterable[Finding]) -> dict[str, object]:
    return {"findings": [finding.plain() for finding in findings]}


def status(findings: Iterable[Finding]) -> int:
    return int(any(finding.severity == "error" for finding in findings))


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


def _user() -> str | None:
    with contextlib.suppress(OSError, KeyError, ImportError):
        return getpass.getuser()
    return None


def _home() -> str | None:
    home = os.path.expanduser("~").rstrip("/\\")
    return home if len(home) > 2 else None


def public(text: str) -> str:
    """Without control characters, credentials, the home folder or the user's name in a path."""
    text = _SECRET.sub(r"\1***", redact(printable(text)))
    if home := _home():
        text = re.sub(rf"(?<![\w.]){re.escape(home)}(?![\w.-])", "~", text)
    if user := _user():
        text = re.sub(rf"(?<=[/\\]){re.escape(user)}(?![\w.-])", "$USER", text)
    return _HOMES.sub("~", text)


def shell_path(path: str) -> str:
    """A path that a shell expands to this one, and that does not show who the user is."""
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
    """Double quotes suit every shell, and are safe for what a requirement can hold."""
    words = (
        x if re.fullmatch(r"\w[\w.=-]*", x) else f'"{x}"' if _plain(x) else shlex.quote(x)
        for x in requirements
    )
    return " ".join([installer, *words])


def _plain(requirement: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.=<>,*+\[\]-]*", requirement))


def short(text: str, most: int = 160) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 3] + "..."
