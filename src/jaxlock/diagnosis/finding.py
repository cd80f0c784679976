"""What `explain` and `doctor` report, in a form that is safe to paste in public."""

import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from jaxlock._util.console import coloured, printable
from jaxlock.diagnosis.fix import REPAIR, Fix, Install, Repair, use_line
from jaxlock.diagnosis.privacy import public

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
Topic = Literal["line", "untested_release", "edit"]
"""What a way out is about, so that a report can leave it out whatever its wording."""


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
    """The command for `remedy`. Only `rendered` sets it, and no code reads it."""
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
    failing_import: str | None = field(default=None, compare=False)
    """The module whose import showed it, where `doctor` found it so."""
    remedy: Fix | None = field(default=None, compare=False)
    topics: Mapping[str, Topic] = field(default_factory=dict, compare=False)
    """The topic of each of the `ways` that has one."""

    def fixed_by(self, *requirements: str) -> "Finding":
        """Return it with a fix that installs these requirements with pip."""
        return replace(self, remedy=Install(requirements), requirements=requirements)

    def on_line(self, line: str | None) -> "Finding":
        """Return it with a fix that installs this line."""
        return replace(self, line=line, remedy=use_line(line))

    def with_ways(self, *ways: str | None, topic: Topic | None = None) -> "Finding":
        """Return it with more ways out. Any that is None or empty is left out."""
        new = [*filter(None, ways)]
        topics = {**self.topics, **dict.fromkeys(new, topic)} if topic else self.topics
        return replace(self, ways=(*self.ways, *new), topics=topics)

    def without_ways(self, *topics: Topic) -> "Finding":
        return replace(self, ways=tuple(x for x in self.ways if self.topics.get(x) not in topics))

    def doubted(self, reason: str) -> "Finding":
        """Return it as a warning that begins with the reason why it may not apply."""
        return replace(self, severity="warning", message=f"{reason}: {self.message}")

    @property
    def blames_jax(self) -> bool:
        """Whether other code needs another JAX. For jax itself, a range is only another way out."""
        return any(self.jax) and self.package not in ("jax", "jaxlib")

    def rendered(self) -> "Finding":
        """Return it with its remedy written out as a command."""
        return replace(self, fix=self.remedy.command() if self.remedy else None)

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
        lines += [f"  fix: {printable(self.fix)}"] if self.fix else []
        if self.fix and isinstance(self.remedy, Repair) and self.remedy.failing == REPAIR.failing:
            lines.append(
                "    It tries your failing COMMAND with other versions, in throwaway copies."
            )
        return "\n".join(lines)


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
