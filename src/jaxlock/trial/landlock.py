"""Landlock, by which any process on Linux can give up writing outside some folders."""

import contextlib
import ctypes
import functools
import os
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from jaxlock.trial.system_calls import forbid_new_privileges, syscall

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH = 1, 1
#: Writing a file, removing and making every kind of entry, and moving one to another folder.
_CHANGES = sum(2**bit for bit in (1, *range(4, 14)))
_TRUNCATE = 1 << 14


@functools.cache
def version() -> int:
    """Return the version of Landlock, or 0 if there is none that a trial can use.

    The first version forbids every move between two folders, which ordinary programs make.
    """
    if sys.platform != "linux":
        return 0
    try:
        found = syscall(_CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0
    return found if found > 1 else 0


@contextlib.contextmanager
def restriction(writable: Iterable[str]) -> Iterator[Callable[[], None]]:
    """Yield the function by which a new process confines itself, and all that it starts.

    For a path that is no folder, the nearest folder above it is writable.
    """
    rights = _CHANGES | (_TRUNCATE if version() > 2 else 0)
    ruleset = syscall(_CREATE_RULESET, ctypes.byref(ctypes.c_uint64(rights)), 8, 0)

    def restrict() -> None:
        forbid_new_privileges()
        syscall(_RESTRICT_SELF, ruleset, 0)

    try:
        for path in map(Path, writable):
            folder = os.open(next(filter(os.path.isdir, (path, *path.parents))), os.O_PATH)
            try:
                syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, folder), 0)
            finally:
                os.close(folder)
        yield restrict
    finally:
        os.close(ruleset)
