"""Recognises Orbax's checkpoints, and judges them by their metadata."""

import json
import math
from collections.abc import Collection, Iterator
from pathlib import Path

_SIGNS = {"_METADATA", "_CHECKPOINT_METADATA", "_sharding", "manifest.ocdbt"}
_LARGEST_METADATA = 2**26


def is_checkpoint(names: Collection[str]) -> bool:
    """Whether a folder with these entries is one of Orbax's: a saved tree, or a step of several."""
    return not _SIGNS.isdisjoint(names)


def whole(folder: Path, root: Path) -> Path:
    """Return the step that a saved tree is an item of, as in `run/100/default`, or else itself."""
    return folder.parent if folder.parent.name.isdecimal() and folder.parent != root else folder


def faults(checkpoint: Path) -> Iterator[str]:
    """Yield what keeps a checkpoint from being restored with no target, each to follow "It has"."""
    trees = [checkpoint, *filter(Path.is_dir, checkpoint.iterdir())]
    if (count := max(_devices(each / "_sharding") for each in trees)) > 1:
        yield f"arrays that were saved on {count} devices, which Orbax expects to find again"


def _devices(path: Path) -> int:
    """Return the size of the largest mesh in a file of shardings, or 0 if that is unreadable."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_METADATA:
            return 0
        shardings = map(json.loads, {*filter(None, json.loads(path.read_bytes()).values())})
        return max(math.prod(map(int, each.get("shape", ()))) for each in shardings)
    except (OSError, ValueError, TypeError, AttributeError, RecursionError, OverflowError):
        return 0
