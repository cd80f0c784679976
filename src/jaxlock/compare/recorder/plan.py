"""What jaxlock asks of one run, and what each process of that run answers. Both are JSON files."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

#: A run stops after so many values, so that a long program gets an answer in minutes.
MOST_VALUES = 2_000_000
#: The compiled calls of one line are run eagerly until they have taken one of these in all.
EAGER_VALUES, EAGER_SECONDS = 30_000, 120
#: An error of so many times the tolerance counts, even where rounding may have grown.
GROSS = 100


@dataclass(frozen=True)
class Plan:
    task: str
    """`record`, `compare` with a recording, or check each `compiled` call against eager code."""
    folder: str
    """Gets a folder for each process."""
    tolerance: float
    limit: int = 0
    """The most bytes to record."""
    recording: str = ""
    """The `folder` of the run to compare with."""
    inside: bool = False
    """Whether jit, pmap and the loops run eagerly, which shows the values inside them."""
    feed: bool = False
    """Whether the program goes on with the recorded value in place of each of its own."""
    focus: list[int] = field(default_factory=list)
    """The keys of calls that run eagerly even when their line has used up its share."""
    verify: list[int] = field(default_factory=list)
    """The keys of calls whose compiled result is also checked against the eager one."""
    originals: dict[str, str] = field(default_factory=dict)
    """For each file that was edited since the recording, its source at that time."""


@dataclass
class Summary:
    """A place is FILE:LINE, with the file relative to the repository."""

    started: float = 0
    ended: bool = False
    """False if the process was killed."""
    is_in_a_pool: bool = False
    """Which tasks a worker of a pool gets is chance, so its values have no counterparts."""
    stopped: str = ""
    """The place at which a limit ended the process, if one did."""
    values: int = 0
    """How many were recorded, or compared."""
    elements: int = 0
    places: dict[str, int] = field(default_factory=dict)
    """How many of the values came from each place."""
    turns: dict[str, int] = field(default_factory=dict)
    """How often the user's own control flow reached each expression, as PLACE#NUMBER."""
    differences: list[dict[str, Any]] = field(default_factory=list)
    """The fields of a `Difference`, with the `key` of its call."""
    grown: dict[str, Any] | None = None
    """Without feeding, the first call whose results as a whole are beyond the tolerance."""
    first_rounding: str = ""
    """The first place whose value differs at all."""
    is_abrupt: bool = False
    """Whether the first of `differences` is one plain operation's, with all equal before it."""
    last_distance: float = 0
    """Without feeding, how far the last results of the program are off, as a whole."""
    cancelled: dict[str, int] = field(default_factory=dict)
    """By place, the values that are beyond the tolerance, but which rounding explains."""
    unmatched: dict[str, int] = field(default_factory=dict)
    """By place, the values that the recording lacks."""
    traced: dict[str, int] = field(default_factory=dict)
    """The places that JAX traced in order to compile them, so that they had no values to see."""
    left_compiled: dict[str, int] = field(default_factory=dict)
    """By place, the calls and turns of loops that ran compiled, since their share was used up."""
    suspects: dict[str, list[int]] = field(default_factory=dict)
    """By place, the keys of the compiled calls that differ, and are worth a look inside."""
    impure: dict[str, int] = field(default_factory=dict)
    """By place, the calls that were not verified, since the program changes state through JAX."""
    not_eager: dict[str, str] = field(default_factory=dict)
    """By place, the error of a call that runs only when it is compiled."""
