"""Code that could not be read, and whether it may use JAX."""

import re
from dataclasses import dataclass

from jaxlock.project.read import well_known
from jaxlock.requirement import Location

IGNORE_FILE = ".jaxlockignore"
TIP = f"Repair it or, if it has nothing to do with JAX, add its path to {IGNORE_FILE}."

_NAMES = sorted({"jax", "jaxlib", "jnp", *well_known.BUILT_ON_JAX})
_NAME = re.compile(rf"\b(?:{'|'.join(_NAMES)})\b")


@dataclass(frozen=True)
class Unread:
    file: str
    """A folder ends in a slash."""
    reason: str
    line: int | None = None
    cell: int | None = None
    may_use_jax: bool = True
    """False only if all of its text was seen, and that names neither JAX nor a library on it."""

    def __str__(self) -> str:
        return f"{Location(self.file, self.cell).at(self.line)} was not read: {self.reason}"


def names_jax(text: str) -> bool:
    """Whether a text names JAX or a library that is built on it, in any way."""
    return bool(_NAME.search(text))
