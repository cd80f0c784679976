"""The cache folder, and the temporary folders and locks that are kept in it."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from jaxlock._util.locks import file_lock, lock_descriptor


def cache_dir() -> Path:
    """Return $JAXLOCK_CACHE_DIR, or else the system's place for a user's cache."""
    if custom := os.environ.get("JAXLOCK_CACHE_DIR"):
        return Path(custom).absolute()
    # The first release used this folder on every system, and a cache that is there stays in use.
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    if os.path.isdir(existing := Path(base or Path.home() / ".cache", "jaxlock")):
        return existing
    import platformdirs

    return platformdirs.user_cache_path("jaxlock", appauthor=False, opinion=False)


def folder_lock(folder: Path) -> contextlib.AbstractContextManager[int]:
    """Let one command at a time change a user's folder, without writing a lock file into it."""
    name = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]
    return file_lock(cache_dir() / "projects" / f"{name}.lock", str(folder))


@contextlib.contextmanager
def scratch_dir() -> Iterator[Path]:
    """Yield a temporary folder on the cache's disk, which has room and takes hard links.

    Each has a lock beside it, so those that a killed run left are known, and removed here.
    """
    folder = cache_dir() / "tmp" / os.urandom(6).hex()
    for other in folder.parent.glob("*.lock"):
        with contextlib.suppress(OSError), other.open("r+b") as file:
            lock_descriptor(file.fileno(), wait=False)
            _discard(other.with_suffix(""))
    with file_lock(folder.with_suffix(".lock"), "a temporary folder"):
        try:
            folder.mkdir()
            yield folder
        finally:
            _discard(folder)


def _discard(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(OSError):  # Windows cannot delete an open file
        folder.with_suffix(".lock").unlink()
