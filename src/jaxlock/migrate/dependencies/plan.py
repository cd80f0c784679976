"""What a migration has decided about the dependencies. The edits are derived from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal


@dataclass(frozen=True)
class Move:
    """A change to what the user's files ask of one package."""

    why: str
    """As a sentence."""
    version: str = ""
    """Each requirement that rules this release out is moved to it."""
    specifier: str | None = None
    """It replaces the bounds of a requirement. If no file declares the package, one is added."""
    replacement: str = ""
    """The package that takes its place, at `version`."""
    is_firm: bool = False
    """Whether it is of no use if the lock has to relax it, as a repair is."""

    @property
    def declares(self) -> bool:
        """Whether it adds a requirement where the files have none."""
        return self.specifier is not None or bool(self.replacement)


@dataclass(frozen=True)
class Judgement:
    """What is known of the release that a requirement selects after the move, with no run."""

    verdict: Literal["works", "blocks", "unknown"]
    reason: str
    version: str | None = None
    uses_jax: bool = False
    needs: tuple[str, ...] = ()
    """The requirements that its import has, and that its metadata does not state."""
    target: str | None = None
    """The accelerator that it concerns, if it holds only for one. A lock for that outranks it."""


@dataclass(frozen=True)
class Plan:
    """It never changes, so a repair is undone by going back to the one before."""

    moves: Mapping[str, Move] = field(default_factory=dict)
    judged: Mapping[str, Judgement] = field(default_factory=dict)
    python: str | None = None
    """The minor version to use, where the choice is not left to the lock."""
    python_reason: str = ""
    """Why, as a clause that starts with "since" or "for"."""

    def moving(self, moves: Mapping[str, Move]) -> "Plan":
        return replace(self, moves={**self.moves, **moves})

    def judging(self, judged: Mapping[str, Judgement]) -> "Plan":
        return replace(self, judged={**self.judged, **judged})

    def on_python(self, python: str, reason: str) -> "Plan":
        return replace(self, python=python, python_reason=reason)
