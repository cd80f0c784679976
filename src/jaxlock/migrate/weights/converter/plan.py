"""What jaxlock and the converter tell each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

#: A converted copy has this text, followed by the fingerprint of its original.
MARK = "jaxlock converted this from "
#: In a checkpoint's copy, the file with that text.
MARK_FILE = "_CONVERTED"


@dataclass(frozen=True)
class Plan:
    step: Literal["convert", "describe", "check"]
    """Describe the original and write the copy; only describe it; or compare the copy with that."""
    original: str
    copy: str
    description: str
    """The file that holds the description of the original from one step to the next."""
    result: str
    mark: str
    is_joblib: bool = False
    needs_x64: bool = False
    folders: list[str] = field(default_factory=list)
    """Where the user's modules may be, beside the repository's top."""
    lacking: list[str] = field(default_factory=list)
    """The names in the original that the new line lacks."""
    moved: dict[str, str] = field(default_factory=dict)
    """For some of them, the module in which the new line has them."""
    old_numpy: bool = False
    """Whether the original names NumPy's functions as NumPy 1 does."""


@dataclass
class Result:
    error: str = ""
    is_unloadable: bool = False
    """Whether the error is that the original does not load, which another line may cure."""
    arrays: int = 0
    notes: list[str] = field(default_factory=list)


class CannotKeep(Exception):
    """A part of the original has no form that both lines read, or the copy differs from it."""
