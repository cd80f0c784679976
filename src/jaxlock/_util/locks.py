"""Exclusive locks on files, which the system releases when their holder is killed."""

import contextlib
import errno
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from jaxlock._util.console import say


@contextlib.contextmanager
def file_lock(path: Path, what: str | None) -> Iterator[int]:
    """Hold an exclusive lock on a file, which its holder may delete, and yield the descriptor.

    `what` names the thing in a message about the wait. A child that inherits the descriptor keeps
    the lock after this process is killed.
    """
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            if not _acquired(descriptor, wait=False):
                if what:
                    say(f"Waiting for another run that is using {what}")
                while not _acquired(descriptor, wait=True):
                    pass
            if path.exists() and os.path.samestat(path.stat(), os.fstat(descriptor)):
                yield descriptor
                return
        finally:
            os.close(descriptor)


def _acquired(descriptor: int, wait: bool) -> bool:
    try:
        lock_descriptor(descriptor, wait)
    except OSError as error:
        # Some cluster file systems have no locks at all, and must still be usable.
        return error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
    return True


def lock_descriptor(descriptor: int, wait: bool) -> None:
    """Raises OSError if another process holds the lock, or the file system has none."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def is_held(path: Path) -> bool:
    """Whether a process has a lock on this file, shared or exclusive."""
    try:
        with all_taken([path]):
            return False
    except (FileNotFoundError, PermissionError):  # another user's files are not ours to wait for
        return False
    except BlockingIOError:
        return True


@contextlib.contextmanager
def all_taken(paths: Iterable[Path]) -> Iterator[None]:
    """Hold a lock on each file. Raises BlockingIOError if another process has one of them."""
    with contextlib.ExitStack() as stack:
        for path in paths:
            if not _acquired(stack.enter_context(path.open("r+b")).fileno(), wait=False):
                raise BlockingIOError(path)
        yield
