"""The table of changes between releases, as `pixi run changes` measures and stores it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from jaxlock._util import sealed
from jaxlock.catalog import DATA

Effect = Literal["values", "random", "types", "speed", "error"]

FILE = Path("measured", "changes", "table.json")


@dataclass(frozen=True)
class Row:
    """One way in which some functions changed in one release."""

    package: str
    last_old: str
    """The newest release that was seen to behave in the old way."""
    since: str
    """The oldest that was seen to behave in the new way. None between the two could be run."""
    functions: tuple[str, ...]
    effect: Effect
    now: str
    """What each function does now, to follow its name."""
    example: str
    """One of the programs, with what it gives now and gave before."""
    only_for: str = ""
    """The inputs that show it, such as "for integers", if ordinary ones do not."""
    undone_in: str = ""
    """The release that brought the old behaviour back."""
    undoes: str = ""
    """The release whose change this one undoes."""
    aliases: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By function, its other names in the libraries that pass it on."""


@dataclass(frozen=True)
class Table:
    rows: tuple[Row, ...] = ()


def read(root: Path = DATA) -> tuple[Row, ...]:
    return sealed.read(Table, root / FILE).rows
