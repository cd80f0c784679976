"""The one writer of the user's files and lock. It changes all the files of a write, or none.

No file system can do that in one step. So a journal says how far the write has come, and if jaxlock
is killed, the next command undoes what was changed.
"""

import contextlib
import errno
import os
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jaxlock._util import journal, places, replacement, signals
from jaxlock._util.console import printable, say
from jaxlock._util.journal import Journal, Plan
from jaxlock._util.replacement import EditedMeanwhile, Replacement
from jaxlock.errors import JaxlockError

Changes = Mapping[Path, tuple[bytes | None, bytes | None]]
"""By path, the content that was read and the content to write. None stands for no file."""

#: A file system serves flushes that wait together with one write.
_FLUSHES_AT_ONCE = 16


def commit(root: Path, changes: Changes, detach: Collection[Path] = ()) -> None:
    """Write the files in order, unless one no longer holds what was read. Links are followed.

    The journal goes into `root`, where `recover` finds it from that folder or any below it.
    All hard links of a file get its new content, unless it is among those to `detach` from them.
    """
    if all(old == new for old, new in changes.values()):
        return
    root = root.resolve()
    # A signal may interrupt the wait for the journal. After that, signals wait for the write.
    with contextlib.ExitStack() as postponing, contextlib.ExitStack() as stack:
        try:
            log = stack.enter_context(journal.opened(root))
        except OSError as error:
            raise _failure(error, []) from None
        try:
            _recover(root, log)
        except OSError as error:
            raise _stuck(root, error) from None
        stopped_by = postponing.enter_context(signals.postponed())
        try:
            _write(root, log, changes, {path.resolve() for path in detach})
        except OSError as error:
            raise _undone(root, log, error) from None
        with contextlib.suppress(OSError):  # all is written, and the next command tries this again
            _settle(log)
        if stopped_by:
            say("The files were being written, so that was finished before stopping.")


def require_unchanged(path: Path, read: bytes | None) -> None:
    """Raise the error that `commit` would, if a file has changed since it was read."""
    if replacement.content(path) != read:
        raise _failure(EditedMeanwhile(path), [])


def recover(folder: Path) -> None:
    """Undo any write that was killed in a folder or above it, and say so. Waits for a live one.

    Raises if the folder's own files have to stay half-written.
    """
    real = Path(os.path.realpath(folder))
    for root in (x for x in (real, *real.parents) if os.path.lexists(x / places.JOURNAL)):
        try:
            _recover_if_allowed(root)
        except JaxlockError:
            if root == real:
                raise


def _recover_if_allowed(root: Path) -> None:
    try:
        if not replacement.is_planted(root / places.JOURNAL):
            with journal.opened(root) as log:
                _recover(root, log)
    except OSError as error:
        with contextlib.suppress(OSError):  # leftover temporary files do not harm a reader
            plan = journal.parse(root, replacement.content(root / places.JOURNAL) or b"")
            if not plan or not plan.marks or plan.is_finished:
                return
        raise _stuck(root, error) from None


def _recover(root: Path, log: Journal) -> None:
    if plan := log.read():
        notes = _settle(log)
        if plan.is_finished:
            outcome = "It had finished writing, and its temporary files are removed."
        elif plan.marks:
            outcome = f"Its {'other ' * bool(notes)}changes are now undone, so run it again."
        else:
            outcome = "It has left no change, and its temporary files are removed."
        sentences = [f"An earlier jaxlock command was stopped in {root}.", *notes, outcome]
        say(printable(f"note: {' '.join(sentences)}"))
    log.clear()


def _write(root: Path, log: Journal, changes: Changes, detach: Collection[Path]) -> None:
    _require_as_read(changes)
    edits = _by_real_path(changes, detach)
    for path in (path for path, (old, _) in edits.items() if old is not None):
        if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise PermissionError(errno.EACCES, "the file is read-only", str(path))
    missing = sorted({x for path in edits for x in path.parents if not os.path.lexists(x)})
    entries = [
        (_name(x, root), old is not None, new is not None) for x, (old, new) in edits.items()
    ]
    plan = Plan(root, os.urandom(8).hex(), entries, [_name(x, root) for x in missing])
    log.begin(plan)
    for folder in missing:
        folder.mkdir()
        replacement.give_to_folders_owner(folder)
    steps = plan.replacements
    for each in steps:
        each.prepare(*edits[each.path])
    with ThreadPoolExecutor(_FLUSHES_AT_ONCE) as pool:
        list(pool.map(Replacement.flush, steps))
    _require_as_read(changes)
    for each in steps:
        log.mark()
        each.apply(edits[each.path][0], detach=each.path in detach)
    log.mark()


def _require_as_read(changes: Changes) -> None:
    for path, (old, _) in changes.items():
        if replacement.content(path) != old:
            raise EditedMeanwhile(path)


def _by_real_path(changes: Changes, detach: Collection[Path]) -> Changes:
    """Return the real changes, with a file that has several names under only one of them."""
    found: dict[object, tuple[Path, tuple[bytes | None, bytes | None]]] = {}
    for path, (old, new) in changes.items():
        if old != new:
            real = Path(os.path.realpath(path))
            is_shared = old is not None and new is not None and real not in detach
            key = (real.stat().st_dev, real.stat().st_ino or real) if is_shared else real
            first, change = found.setdefault(key, (real, (old, new)))
            if change != (old, new):
                raise OSError(f"{first} and {path} are one file, but need different edits")
    return dict(found.values())


def _name(path: Path, root: Path) -> str:
    """Return a path from the root, since another machine may mount that elsewhere."""
    return Path(os.path.relpath(path, root)).as_posix() if path.drive == root.drive else str(path)


def _settle(log: Journal) -> list[str]:
    """Undo an unfinished write, remove its temporary files, and return notes on kept edits."""
    notes: list[str] = []
    if plan := log.read():
        steps = plan.replacements
        if plan.is_finished:
            emptied = [x for each in steps if not each.stays for x in each.path.parents]
        else:
            notes += filter(None, [each.undo() for each in reversed(steps[: plan.marks])])
            log.drop_marks()
            emptied = [plan.root / name for name in plan.new_folders]
        for each in steps:
            each.remove_copies()
        _remove_if_empty(plan.root, emptied)
    log.clear()
    return notes


def _remove_if_empty(root: Path, folders: Iterable[Path]) -> None:
    for folder in sorted({Path(os.path.realpath(x)) for x in folders}, reverse=True):
        if root in folder.parents and ".git" not in map(str.lower, folder.relative_to(root).parts):
            with contextlib.suppress(OSError):
                folder.rmdir()


def _undone(root: Path, log: Journal, error: OSError) -> JaxlockError:
    """Undo a write that failed, and return the error that tells what became of it."""
    try:
        return _failure(error, _settle(log))
    except OSError as second:
        return _stuck(root, second)


def _failure(error: OSError, notes: list[str]) -> JaxlockError:
    tip = "Correct that, and run this again."
    if isinstance(error, EditedMeanwhile):
        tip = "That edit is kept. Run this again."
    elif error.errno in (errno.ENOSPC, errno.EDQUOT):
        tip = "Free some space, and run this again."
    if notes:
        return JaxlockError(f"the write was undone: {_cause(error)}. {' '.join(notes)}", tip)
    return JaxlockError(f"nothing was written: {_cause(error)}", tip)


def _stuck(root: Path, error: OSError) -> JaxlockError:
    return JaxlockError(
        f"a write in {root} was interrupted, and cannot be undone now: {_cause(error)}",
        "To undo it, run any jaxlock command in that folder as a user who can write there.",
    )


def _cause(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
