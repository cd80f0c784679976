"""Finds the journals of writes. Every command asks, so this imports next to nothing."""

import os
from pathlib import Path

NAME = ".jaxlock-journal"


def at_or_above(folder: Path) -> list[Path]:
    """Return the folders that have a journal, from this one up."""
    real = Path(os.path.realpath(folder))
    return [each for each in (real, *real.parents) if os.path.lexists(each / NAME)]
