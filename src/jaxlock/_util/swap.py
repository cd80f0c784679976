"""Replaces a generated folder in one step, so that a kill leaves either the old one or the new.

A folder that may hold files of the user's, such as a project's lock, is for `transaction`.
"""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from jaxlock._util import files

#: What pixi leaves beside a manifest. It belongs to the user, and moves to the new folder.
UNTRACKED = (".pixi", "pixi.lock")


def _spare(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.swap")


def _parked(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.old")


def contents(folder: Path) -> dict[str, bytes]:
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in (*UNTRACKED, "__pycache__")]
        for path in (Path(parent, name) for name in names if name not in (*UNTRACKED, ".DS_Store")):
            found[path.relative_to(folder).as_posix()] = path.read_bytes()
    return found


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def replace(folder: Path, texts: Mapping[str, str | bytes]) -> None:
    recover(folder)
    wanted = {name: as_bytes(x) for name, x in texts.items()}
    if contents(folder) == wanted:
        return
    spare = _spare(folder)
    try:
        for name, data in wanted.items():
            (spare / name).parent.mkdir(parents=True, exist_ok=True)
            (spare / name).write_bytes(data)
        if not folder.exists():
            spare.rename(folder)
        elif not exchange(spare, folder):
            folder.rename(_parked(folder))
            spare.rename(folder)
    finally:
        recover(folder)


def was_cut_short(folder: Path) -> bool:
    """Whether a replacement has left its new folder beside this one."""
    is_linked = _spare(folder).is_symlink() or _parked(folder).is_symlink()
    return _spare(folder).is_dir() and not is_linked


def recover(folder: Path) -> None:
    """Finish or undo a replacement that was cut short."""
    if _parked(folder).exists() and not folder.exists():
        _parked(folder).rename(folder)
    for leftover in (_spare(folder), _parked(folder)):
        for name in UNTRACKED:
            if (leftover / name).exists() and not (folder / name).exists():
                (leftover / name).rename(folder / name)
        files.remove(leftover)


def exchange(one: Path, other: Path) -> bool:
    """Swap two names at once. Returns False where the system or the file system cannot."""
    if sys.platform == "win32":
        return False
    import ctypes

    libc, swap, here = ctypes.CDLL(None), 2, -100
    if hasattr(libc, "renameat2"):
        return bool(libc.renameat2(here, bytes(one), here, bytes(other), swap) == 0)
    return hasattr(libc, "renamex_np") and libc.renamex_np(bytes(one), bytes(other), swap) == 0
