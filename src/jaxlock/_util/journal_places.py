"""Finds the journals of interrupted writes. Every command calls this, so it imports very little."""

import os
from pathlib import Path

NAME = ".jaxlock-journal"


def at_or_above(folder: Path) -> list[Path]:
    """Return the folders that have a journal, from this one up."""
    real = Path(os.path.realpath(folder))
    return [each for each in (real, *real.parents) if os.path.lexists(each / NAME)]
