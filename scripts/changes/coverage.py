"""What the table of changes was measured with, and which functions it does not cover."""

from dataclasses import dataclass
from pathlib import Path

from jaxlock._util import sealed
from jaxlock.measured import change_table

COVERAGE = change_table.FILE.with_name("coverage.json")


@dataclass(frozen=True)
class OnLine:
    versions: str
    """Those of jaxlib and the libraries."""
    programs: int
    """How many gave a value."""
    waiting: int = 0
    """How many there was no time to run."""


@dataclass(frozen=True)
class Coverage:
    sources: str
    """The digest of change_programs/."""
    lines: dict[str, OnLine]
    functions: dict[str, int]
    """By module, how many functions and layers have a program that gives a value on some line."""
    programs: dict[str, int]
    """By module, how many such programs there are."""
    compared: int
    """How many programs give a value on two lines or more."""
    uncovered: dict[str, tuple[str, ...]]
    """By reason, the other public names."""


def read_coverage(root: Path) -> Coverage:
    return sealed.read(Coverage, root / COVERAGE)
