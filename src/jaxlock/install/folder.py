"""Checks whether a folder may hold an environment, and knows which of its files jaxlock owns."""

import fnmatch
import os
import re
import sys
from pathlib import Path

from jaxlock import platforms
from jaxlock._util import files, places, sealed, usage
from jaxlock.environment import INSTALLING, RECORD_COPY, conda_packages, distributions
from jaxlock.errors import UsageError
from jaxlock.record import PlatformLock, Record

# What conda packages and wheels put at the top of a prefix. Clearing an unfinished install removes
# only these, so files that the user has put there since then survive.
_OURS = "bin sbin lib lib64 libexec include share etc ssl man conda-meta compiler_compat "
_OURS += "*-conda*-linux-gnu CACHEDIR.TAG .lock .gitignore "
_OURS += f"{usage.RUNNING} {usage.HOSTS}"
if sys.platform == "win32":
    _OURS += " Library Scripts DLLs libs Tools *.dll python*.exe *.pdb LICENSE_PYTHON.txt"
#: The length of the placeholder that conda's programs are built with.
_LONGEST_PATH = 255
_JAX_PACKAGE = re.compile(r"jax|jax-cuda\d+-plugin|libtpu")


def require_usable(prefix: Path, record: Record, update: bool = False) -> None:
    """Raise unless the folder is empty or has this record. With `update`, any record will do."""
    tip = "Choose a new or empty folder."
    if not os.path.exists(prefix / RECORD_COPY):
        _require_usable_name(str(prefix))
    if not os.path.lexists(prefix):
        return
    if not prefix.is_dir():
        raise UsageError(f"{prefix} is not a folder", tip)
    # A mount point may come with lost+found.
    names = sorted(set(os.listdir(prefix)) - {"lost+found", ".DS_Store"})
    if there := record_in(prefix):
        if not (update or there.digest == record.digest or _grew(there, record)):
            which = "another lock of " if there.title == record.title else ""
            raise UsageError(
                f"{prefix} holds {which}{there.title}",
                "Delete it first, or choose a new or empty folder.",
            )
    elif (prefix / RECORD_COPY).exists():
        if not update and not _has_python_and_jax(prefix, record.on(platforms.current())):
            message = (
                f"{prefix / RECORD_COPY} is damaged, and the folder does not hold {record.title}"
            )
            raise UsageError(message, "Give the environment's own --line and --target.")
    elif names and INSTALLING not in names:
        raise UsageError(f"{prefix} holds something else, such as {names[0]}", tip)


def _require_usable_name(name: str) -> None:
    if sys.platform == "win32":
        return
    tip = "Choose another folder. For `jaxlock run`, set JAXLOCK_CACHE_DIR to another one."
    if (length := len(os.fsencode(name))) > _LONGEST_PATH:
        message = f"the folder's path has {length} bytes, and conda's Python has room for"
        raise UsageError(f"{message} {_LONGEST_PATH}", tip)
    if ":" in name:
        raise UsageError(f"{name} has a colon, so it cannot be put on PATH", tip)
    if re.search(r"[\\\x00-\x1f]", name):
        message = f"{name!r} has a backslash or a control character, which breaks scripts"
        raise UsageError(message, tip)


def _has_python_and_jax(prefix: Path, lock: PlatformLock) -> bool:
    python = conda_packages(prefix).get("python", {}).get("version")
    found = {each.name: each.version for each in distributions(site_packages(prefix, lock))}
    jaxes = {name: version for name, version in found.items() if _JAX_PACKAGE.fullmatch(name)}
    return python == lock.versions["python"] and jaxes.items() <= lock.versions.items()


def _grew(old: Record, new: Record) -> bool:
    """Whether a lock only has more wheels than another, as after `jaxlock add`."""
    before, after = (each.platforms.get(platforms.current()) for each in (old, new))
    if not before or not after or (old.title, before.conda) != (new.title, after.conda):
        return False
    return {w.sha256 for w in before.wheels} < {w.sha256 for w in after.wheels}


def record_in(prefix: Path) -> Record | None:
    """Return the record of a finished install, or None if it is missing or damaged."""
    try:
        return Record.read(prefix / RECORD_COPY) if os.path.exists(prefix / RECORD_COPY) else None
    except sealed.NewerFormat:
        raise
    except UsageError:
        return None


def lock_in(prefix: Path) -> PlatformLock | None:
    return record.platforms.get(platforms.current()) if (record := record_in(prefix)) else None


def is_generation(prefix: Path) -> bool:
    return prefix.parts[-3:-1] == (places.PROJECT_ENVIRONMENTS, places.GENERATIONS)


def is_for_this_machine(prefix: Path, lock: PlatformLock) -> bool:
    """Whether it has this lock's Python and wheels. A node of another platform may have made it."""
    python = next(package for package in lock.conda if package.name == "python")
    there = {dist.name for dist in distributions(site_packages(prefix, lock))}
    has_python = conda_packages(prefix).get("python", {}).get("sha256") == python.sha256
    return has_python and all(wheel.name in there for wheel in lock.wheels)


def hide_from_git(prefix: Path) -> None:
    if not (prefix / ".gitignore").exists():
        (prefix / ".gitignore").write_text("*\n")


def own_entries(prefix: Path) -> list[Path]:
    names = os.listdir(prefix)
    return [prefix / x for x in names if any(fnmatch.fnmatch(x, y) for y in _OURS.split())]


def clear(prefix: Path) -> None:
    for path in own_entries(prefix):
        files.remove(path)


def site_packages(prefix: Path, lock: PlatformLock) -> Path:
    python = next(package for package in lock.conda if package.name == "python")
    if python.python_site_packages_path:
        return prefix / python.python_site_packages_path
    if sys.platform == "win32":
        return prefix / "Lib" / "site-packages"
    return prefix / "lib" / f"python{'.'.join(python.version.split('.')[:2])}" / "site-packages"
