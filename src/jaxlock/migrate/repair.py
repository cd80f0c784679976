"""A change that may answer a failed run, and that is taken back if it does not."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Repair:
    summary: str
    """What it does, as a sentence for the report."""
    apply: Callable[[], None]
    undo: Callable[[], None]
