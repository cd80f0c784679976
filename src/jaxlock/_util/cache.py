"""The cache folder, and the temporary folders and locks that are kept in it."""

import contextlib
import errno
import hashlib
import itertools
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from jaxlock._util import places
from jaxlock._util.console import say
from jaxlock._util.locks import file_lock, is_held, lock_descriptor
from jaxlock.errors import JaxlockError

#: Where the cache would be for a user with no home. Reading there finds nothing.
_NO_HOME = Path("/nonexistent/.cache/jaxlock")
#: Every cache has this lock file, so it also marks a folder as a cache.
_GATE = "gate.lock"
#: The subfolder that holds the cache, if $JAXLOCK_CACHE_DIR already had other files.
_APART = "jaxlock-cache"


def cache_dir() -> Path:
    """Return the cache's folder, after marking a $JAXLOCK_CACHE_DIR as a cache."""
    folder = location()
    if _named() and not os.path.exists(folder / _GATE):
        with contextlib.suppress(OSError):  # whoever needs to write there reports it
            folder.mkdir(parents=True, exist_ok=True)
            (folder / _GATE).touch()
    return folder


def location() -> Path:
    """Return the cache's path: in $JAXLOCK_CACHE_DIR, or else the system's user cache folder."""
    if not (named := _named()) or shared_cache():
        return _users_own()
    if os.path.exists(named / _APART / _GATE):
        return named / _APART
    # The gate is looked for last, since another run may be making the cache at this moment.
    return named / _APART if _has_entries(named) and not os.path.exists(named / _GATE) else named


def _has_entries(folder: Path) -> bool:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return any(entry.name != "lost+found" for entry in entries)
    return False


def shared_cache() -> Path | None:
    """Return $JAXLOCK_CACHE_DIR if it is a cache that someone filled and that we may only read."""
    named = _named()
    filled = (
        (x for x in (named / _APART, named) if os.path.isdir(x / places.CACHED_DOWNLOADS))
        if named
        else ()
    )
    return next((folder for folder in filled if not os.access(folder, os.W_OK)), None)


def _named() -> Path | None:
    custom = os.environ.get("JAXLOCK_CACHE_DIR")
    return Path(os.path.expanduser(custom)).absolute() if custom else None


def _users_own() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    if not base and os.path.expanduser("~") == "~":
        return _NO_HOME
    if sys.platform == "linux":  # importing platformdirs would slow every start of `jaxlock run`
        xdg = os.environ.get("XDG_CACHE_HOME", "").strip()
        return Path(xdg or os.path.expanduser("~/.cache"), "jaxlock")
    import platformdirs

    return platformdirs.user_cache_path("jaxlock", appauthor=False, opinion=False)


@contextlib.contextmanager
def blamed_if_unwritable() -> Iterator[None]:
    """Turn a refusal to write in the cache into an error that says how to move it."""
    try:
        yield
    except OSError as error:
        cache, path = location(), Path(os.fsdecode(error.filename or "?"))
        is_refused = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR)
        if not is_refused or not (path.is_relative_to(cache) or cache.is_relative_to(path)):
            raise
        why = "this user has no home folder" if cache == _NO_HOME else f"{path}: {error.strerror}"
        tip = "Set JAXLOCK_CACHE_DIR to a folder that you can write to."
        if shared_cache():
            tip = "JAXLOCK_CACHE_DIR is read-only, so set XDG_CACHE_HOME to a folder of your own."
        raise JaxlockError(f"cannot write to jaxlock's cache: {why}", tip) from None


def name_for(*parts: object) -> str:
    """Return a short hash of these values, for use in a file name."""
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:20]


@contextlib.contextmanager
def folder_lock(folder: Path) -> Iterator[int]:
    """Let one command at a time change a user's folder, without writing a lock file into it."""
    name = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]
    with file_lock(cache_dir() / "projects" / f"{name}.lock", str(folder)) as held, in_use():
        yield held


@contextlib.contextmanager
def scratch_dir() -> Iterator[Path]:
    """Yield a temporary folder on the cache's disk, which has room and takes hard links.

    Each has a lock beside it, so those that a killed run left are known, and removed here.
    """
    for other in _scratch_locks():
        with contextlib.suppress(OSError), other.open("r+b") as file:
            lock_descriptor(file.fileno(), wait=False)
            _discard(other.with_suffix(""))
    with contextlib.ExitStack() as stack:
        with _gate():
            folder = _new_scratch(stack)
        yield folder


@contextlib.contextmanager
def in_use() -> Iterator[None]:
    """Keep `jaxlock cache` from deleting anything. Holding a temporary folder does that."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # we may only read this cache, or never need it
            stack.enter_context(scratch_dir())
        yield


@contextlib.contextmanager
def alone() -> Iterator[Path]:
    """Wait until no other run uses the cache, and keep new ones waiting.

    Yields a folder for what is to be deleted, which happens after the others may go on.
    """
    with contextlib.ExitStack() as stack:
        for attempt in itertools.count():
            with _gate():
                if not any(map(is_held, _scratch_locks())):
                    yield _new_scratch(stack)
                    return
            if not attempt:
                say("Waiting for another run that is using the cache")
            time.sleep(0.2)


def _gate() -> contextlib.AbstractContextManager[int]:
    return file_lock(cache_dir() / _GATE, None)


def _new_scratch(stack: contextlib.ExitStack) -> Path:
    """Make and lock a temporary folder, which the stack deletes. The caller must hold the gate."""
    folder = cache_dir() / "tmp" / _signed(os.urandom(4).hex())
    stack.enter_context(file_lock(folder.with_suffix(".lock"), None))
    stack.callback(_discard, folder)
    folder.mkdir()
    return folder


def _signed(start: str) -> str:
    """Return a name that ends in its own checksum, which shows that jaxlock created it."""
    return start + name_for("jaxlock", start)[:8]


def _scratch_locks() -> Iterator[Path]:
    """Yield the locks of jaxlock's temporary folders, and no file that the user keeps there."""
    return (x for x in (cache_dir() / "tmp").glob("*.lock") if x.stem == _signed(x.stem[:8]))


def _discard(folder: Path) -> None:
    """Delete a temporary folder and then its lock, so that a later run retries what is left."""
    from jaxlock._util import files

    # Windows cannot delete an open file.
    with contextlib.suppress(OSError, RecursionError):
        files.remove(folder)
        folder.with_suffix(".lock").unlink()
