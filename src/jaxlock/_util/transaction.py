"""Replaces many of a user's files, all of them or none.

No file system can do that in one step, so a process of its own does it, which a kill of jaxlock
does not reach. It backs out if jaxlock is gone before the first file has changed.
"""

import contextlib
import os
import pickle
import sys
from collections.abc import Mapping
from pathlib import Path

from jaxlock._util import cache, files, process, signals, swap
from jaxlock.errors import JaxlockError

Changes = Mapping[Path, tuple[bytes, bytes]]
"""By path, the content that was read and the content to write."""
Folders = Mapping[Path, Mapping[str, str | bytes]]
"""By path, all that a folder of locks is to hold."""

_PROGRAM = (
    f"import sys; sys.path.insert(0, sys.argv[1]); import {__name__} as x; x.main(sys.argv[2])"
)


def commit(changes: Changes, folders: Folders) -> None:
    with cache.scratch_dir() as scratch, signals.postponed():
        (scratch / "plan").write_bytes(pickle.dumps((os.getpid(), changes, folders)))
        top = Path(__file__).parents[2]
        command: list[str | Path] = [sys.executable, "-IB", "-c", _PROGRAM, top, scratch / "plan"]
        finished = process.run(command, check=False, detached=True)
    if finished.status:
        problem = f"nothing was written: {finished.tail(1) or 'the writer was stopped'}"
        raise JaxlockError(problem, "Correct that, and run this again.")


def main(plan: str) -> None:
    try:
        apply(*pickle.loads(Path(plan).read_bytes()))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def apply(parent: int, changes: Changes, folders: Folders) -> None:
    try:
        with contextlib.ExitStack() as drafts:
            for path, (old, new) in changes.items():
                if path.read_bytes() != old:
                    raise OSError(f"{path} was edited meanwhile")
                drafts.enter_context(files.replacing(path, new))
            # On Windows the parent is Python's launcher.
            if os.name != "nt" and os.getppid() != parent:
                raise OSError("jaxlock was killed")
        for folder, texts in folders.items():
            swap.replace(folder, texts)
    except OSError:
        for path, (old, new) in changes.items():
            with contextlib.suppress(OSError):
                if path.read_bytes() == new:
                    with files.replacing(path, old):
                        pass
        raise
