"""Where the converted copy of saved weights lies, and whether it is of their present content."""

import contextlib
import hashlib
import math
from pathlib import Path

from jaxlock.migrate.weights import pickles
from jaxlock.migrate.weights.converter.plan import MARK, MARK_FILE

_WORD = ".converted"
_COMPRESSED = (".gz", ".bz2", ".xz", ".z")
#: Weights that are larger than all the samples together are not read whole.
_SAMPLES, _SAMPLE = 1024, 2**16


def beside(original: Path, root: Path) -> Path:
    """Return the path of the copy: `a.converted.pkl.gz`, `a.converted` or `run.converted/100`.

    A CheckpointManager takes only numbers for steps, so the copy of a step gets a new parent.
    """
    if original.is_dir():
        run = original.parent
        if original.name.isdecimal() and not root.is_relative_to(run):
            return run.with_name(run.name + _WORD) / original.name
        return original.with_name(original.name + _WORD)
    ending = "".join(original.suffixes[-2 if original.suffix in _COMPRESSED else -1 :])
    return original.with_name(original.name.removesuffix(ending) + _WORD + ending)


def mark_for(original: Path) -> str:
    """Return the text by which a copy names the content of its original.

    Times would not do, since a clone or a download changes them.
    """
    paths = sorted(filter(Path.is_file, original.rglob("*"))) if original.is_dir() else [original]
    digest, samples = hashlib.sha256(), max(1, _SAMPLES // max(1, len(paths)))
    for path in paths:
        size = path.stat().st_size
        digest.update(f"{path.relative_to(original).as_posix()!a} {size}\n".encode())
        with path.open("rb") as file:
            for start in range(0, size, max(_SAMPLE, size // samples)):
                file.seek(start)
                digest.update(file.read(_SAMPLE))
    return MARK + digest.hexdigest()


def is_current(copy: Path, original: Path, deadline: float = math.inf) -> bool:
    """Whether this is a copy that jaxlock made of the original as it is now."""
    with contextlib.suppress(OSError):
        if (copy / MARK_FILE).is_file():
            return (copy / MARK_FILE).read_bytes() == mark_for(original).encode()
        if copy.is_file():
            found = pickles.read(copy, deadline)
            is_whole = found.pickles or found.is_cut_short
            return bool(is_whole) and found.mark == mark_for(original)
    return False
