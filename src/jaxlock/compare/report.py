"""What a comparison found. `compare --json` prints these fields."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal[
    "random_draws",
    "initial_weights",
    "type_or_shape",
    "mathematics",
    "rounding",
    "compiled",
    "input",
    "output",
    "unseeded",
    "error",
]
"""How two values differ.

`rounding` grew from differences that were each within the tolerance. `compiled` is a compiled
result that differs from the eager one. `input` is data that differed before JAX received it, and
`output` a printed number that differs though no value of JAX's does. `unseeded` differs between
two runs on the same release. `error` is the place where the command fails on the new side.
"""


@dataclass(frozen=True)
class Value:
    """One side of a difference."""

    dtype: str
    shape: tuple[int, ...]
    element: str = ""
    """The element that is furthest from the other side's, as text."""


@dataclass(frozen=True)
class Difference:
    """The first time that the values of one expression in the user's code differ in one way."""

    file: str
    """Relative to the repository, if it lies there. Empty if the place is not known."""
    line: int
    """In the file as it is on disk, before any edit of migrate's."""
    visit: int
    """How often the expression had been evaluated, counting this time."""
    call: str
    """The function's public name, such as `jax.numpy.floor`, or else the expression's source."""
    kind: Kind
    source: str = ""
    """The expression, as the user wrote it."""
    part: str = ""
    """Which of its values differs, if not its only result: `the gradient of argument 1`."""
    names: tuple[str, ...] = ()
    """The public names of the library functions that were running, innermost first."""
    package: str = ""
    """The distribution in which the values part, such as `jax` or `dm-haiku`, if it is known."""
    arguments: tuple[Value, ...] = ()
    """The first few arrays that the call was given."""
    old: Value | None = None
    """With --compiled, the eager value."""
    new: Value | None = None
    index: tuple[int, ...] = ()
    """The position of the elements that `old` and `new` quote."""
    differing: int = 0
    """How many elements are beyond the tolerance."""
    size: int = 0
    distance: float | None = None
    """The largest difference of an element, as a fraction of its size. None if it has no size."""
    times: int = 1
    """At how many visits the expression differed in this way."""
    called_from: tuple[str, ...] = ()
    """The lines of the user's code that led here, as FILE:LINE, innermost first."""
    detail: str = ""
    """More that is known, in whole sentences."""
    known: tuple[str, ...] = ()
    """Each known change or fault that may be the cause, with its way back, in whole sentences."""


@dataclass
class CompareReport:
    old: str
    """The release of JAX on the old side."""
    new: str
    """The same as `old` with --compiled."""
    differences: list[Difference] = field(default_factory=list)
    """Each has a cause of its own, since the new side went on with the old side's values."""
    values: int = 0
    """How many arrays were compared."""
    elements: int = 0
    lines: int = 0
    """How many lines of the user's code those arrays came from."""
    same_mathematics: bool = False
    """Whether only draws and weights differ, and all else was compared and agrees."""
    complete: bool = True
    """False if a limit or an error stopped the comparison before the program's end."""
    not_compared: list[str] = field(default_factory=list)
    """What was left out and why, in whole sentences."""
    notes: list[str] = field(default_factory=list)

    @property
    def first(self) -> Difference | None:
        return self.differences[0] if self.differences else None

    @property
    def same(self) -> bool:
        """Whether the whole program was compared, and nothing differs."""
        return self.complete and self.values > 0 and not self.differences
