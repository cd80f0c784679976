"""Saved weights that are to be converted, and what they show without being loaded."""

import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from jaxlock._util.versions import release_of
from jaxlock.errors import UsageError
from jaxlock.migrate.weights import checkpoints, pickles
from jaxlock.migrate.weights.opcodes import Contents

#: The newest Orbax of a line that was seen to write no _CHECKPOINT_METADATA.
_WITHOUT_METADATA = release_of("0.5.7")


@dataclass(frozen=True)
class Original:
    path: Path
    contents: Contents
    """Empty for a checkpoint."""

    def may_load_with(self, versions: Mapping[str, str]) -> bool:
        if self.path.is_dir():
            return "orbax-checkpoint" in versions
        return not any(pickles.faults(self.contents, versions))

    def is_older_than(self, versions: Mapping[str, str]) -> bool:
        """Whether a checkpoint's layout shows that it is from an older Orbax than this one."""
        is_old = self.path.is_dir() and not (self.path / "_CHECKPOINT_METADATA").exists()
        return is_old and release_of(versions.get("orbax-checkpoint", "0")) > _WITHOUT_METADATA

    @property
    def needs_other_modules(self) -> bool:
        """Whether it names a module of the user's, or of a package that the lines do not lock."""
        in_lines = {*pickles.PACKAGES, "numpy", "joblib"} - {"equinox"}
        modules = {each.partition(".")[0] for each in self.contents.names.values()}
        return bool(modules - in_lines - {*sys.stdlib_module_names, "__main__", "__builtin__"})


def originals(path: Path, root: Path) -> Iterator[Original]:
    """Yield what a path stands for: a file, a checkpoint, or each step of a CheckpointManager."""
    try:
        if path.is_dir():
            yield from (Original(each, Contents()) for each in _checkpoints(path, root))
        else:
            yield Original(path, _contents(path))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}", "Check the path.") from None


def _checkpoints(folder: Path, root: Path) -> list[Path]:
    def is_one(path: Path) -> bool:
        if (path / "checkpoint").is_file() and any(path.glob("*/.zarray")):  # the oldest layout
            return True
        return path.is_dir() and checkpoints.is_checkpoint(os.listdir(path))

    def is_step(path: Path) -> bool:
        return path.name.isdecimal() and path.is_dir() and any(map(is_one, [path, *path.iterdir()]))

    if is_one(folder) or is_step(folder):
        return [checkpoints.whole(folder, root)]
    if steps := sorted(filter(is_step, folder.iterdir())):
        return steps
    tip = (
        "Give a pickle, or the folder of a checkpoint. `jaxlock migrate` lists those that need it."
    )
    raise UsageError(f"{folder} is not an Orbax checkpoint", tip)


def _contents(path: Path) -> Contents:
    if not path.is_file():
        raise UsageError(f"{path} is not a file or folder", "Check the path.")
    contents = pickles.read(path, is_named=True)
    if not contents.pickles:
        tip = "msgpack, safetensors, and .npy or .npz files of plain numbers need no conversion."
        raise UsageError(f"{path} has no pickle in it, or is damaged", tip)
    if not pickles.has_jax(contents):
        raise UsageError(f"{path} has nothing of JAX's or its libraries'", "Use it as it is.")
    return contents
