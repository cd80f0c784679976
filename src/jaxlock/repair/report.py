"""What a repair tried and found. `doctor --json` prints these fields under `repair`."""

from dataclasses import dataclass, field
from typing import Literal

#: `passes` means that the command needs no repair, and `not_versions` that none was searched for.
Result = Literal["passes", "found", "fixed", "undone", "none", "not_versions", "out_of_time"]


@dataclass(frozen=True)
class Move:
    name: str
    before: str | None
    after: str | None
    reason: str = ""

    def __str__(self) -> str:
        versions = " -> ".join(filter(None, (self.before, self.after)))
        return (
            f"{self.name} {versions}{' (new)' * (not self.before)}{' (removed)' * (not self.after)}"
        )


@dataclass(frozen=True)
class Tried:
    changes: list[Move]
    outcome: Literal["passes", "fails", "not_run"]
    error: str | None = None
    """How the command failed, or why these packages could not be installed."""
    microseconds: int = 0
    """The command's own time."""


@dataclass
class RepairReport:
    result: Result = "none"
    changes: list[Move] = field(default_factory=list)
    command: str | None = None
    """It makes the changes, and they were run."""
    undo: str | None = None
    """The command that takes them back."""
    tried: list[Tried] = field(default_factory=list)
    """In order, starting with the environment as it is."""
    notes: list[str] = field(default_factory=list)
