"""Swaps two paths in one step, and recovers a folder whose replacement was cut short.

Earlier releases replaced a project's lock as a whole folder, so a project may have such leftovers.
"""

import sys
from pathlib import Path

from jaxlock._util import files

#: What pixi leaves beside a manifest. It belongs to the user, and moves to the new folder.
UNTRACKED = (".pixi", "pixi.lock")


def spare_for(folder: Path) -> Path:
    """Return where the new content of a folder is written."""
    return folder.with_name(f".{folder.name}.swap")


def parked_for(folder: Path) -> Path:
    """Return where the old folder waits, on a system that cannot swap the two."""
    return folder.with_name(f".{folder.name}.old")


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def was_cut_short(folder: Path) -> bool:
    """Whether a replacement has left its new folder beside this one."""
    is_linked = spare_for(folder).is_symlink() or parked_for(folder).is_symlink()
    return spare_for(folder).is_dir() and not is_linked


def recover(folder: Path) -> None:
    """Finish or undo a replacement that was cut short."""
    if parked_for(folder).exists() and not folder.exists():
        parked_for(folder).rename(folder)
    for leftover in (spare_for(folder), parked_for(folder)):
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
