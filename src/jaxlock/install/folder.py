"""The folder of an environment: whether we may use it, and what in it is ours."""

import fnmatch
import os
import sys
from pathlib import Path

from jaxlock import platforms
from jaxlock._util import files
from jaxlock.environment import INSTALLING, RECORD_COPY
from jaxlock.errors import UsageError
from jaxlock.record import PlatformLock, Record

# What conda packages and wheels put at the top of a prefix. Clearing an unfinished install removes
# only these, so files that the user has put there since then survive.
_OURS = "bin sbin lib lib64 libexec include share etc ssl man conda-meta compiler_compat "
_OURS += "*-conda*-linux-gnu CACHEDIR.TAG .lock .gitignore"
if sys.platform == "win32":
    _OURS += " Library Scripts DLLs libs Tools *.dll python*.exe *.pdb LICENSE_PYTHON.txt"


def require_usable(prefix: Path, record: Record, update: bool = False) -> None:
    """Raise unless the folder is empty or has this record. With `update`, any record will do."""
    tip = "Choose a new or empty folder."
    if not os.path.lexists(prefix):
        return
    if not prefix.is_dir():
        raise UsageError(f"{prefix} is not a folder", tip)
    # A mount point may come with lost+found.
    names = sorted(set(os.listdir(prefix)) - {"lost+found", ".DS_Store"})
    if (prefix / RECORD_COPY).exists():
        there = Record.read(prefix / RECORD_COPY)
        if not (update or there.digest == record.digest or _grew(there, record)):
            which = "another lock of " if there.title == record.title else ""
            raise UsageError(f"{prefix} holds {which}{there.title}", "Delete it first. Or: " + tip)
    elif names and INSTALLING not in names:
        raise UsageError(f"{prefix} holds something else, such as {names[0]}", tip)


def _grew(old: Record, new: Record) -> bool:
    """Whether a lock only has more wheels than another, as after `jaxlock add`."""
    before, after = (each.platforms.get(platforms.current()) for each in (old, new))
    if not before or not after or (old.title, before.conda) != (new.title, after.conda):
        return False
    return {w.sha256 for w in before.wheels} < {w.sha256 for w in after.wheels}


def lock_in(prefix: Path) -> PlatformLock | None:
    """Return what a whole environment was installed from."""
    if not (prefix / RECORD_COPY).exists():
        return None
    return Record.read(prefix / RECORD_COPY).platforms.get(platforms.current())


def hide_from_git(prefix: Path) -> None:
    if not (prefix / ".gitignore").exists():
        (prefix / ".gitignore").write_text("*\n")


def clear(prefix: Path) -> None:
    for name in os.listdir(prefix):
        if any(fnmatch.fnmatch(name, pattern) for pattern in _OURS.split()):
            files.remove(prefix / name)


def site_packages(prefix: Path, lock: PlatformLock) -> Path:
    python = next(package for package in lock.conda if package.name == "python")
    if python.python_site_packages_path:
        return prefix / python.python_site_packages_path
    if sys.platform == "win32":
        return prefix / "Lib" / "site-packages"
    return prefix / "lib" / f"python{'.'.join(python.version.split('.')[:2])}" / "site-packages"


def stdlib(prefix: Path, lock: PlatformLock) -> Path:
    return site_packages(prefix, lock).parent
