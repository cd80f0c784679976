"""The file that says how far a write has come, so that any later command can undo it.

It lies in the repository, where a command on another machine finds it too. Its first line is the
plan, which has names and no content. It grows by one byte, a mark, before each file is changed, and
by one more when all are.
"""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from jaxlock._util import locks, replacement
from jaxlock._util.places import JOURNAL
from jaxlock._util.replacement import Replacement
from jaxlock.errors import UsageError


@dataclass
class Plan:
    root: Path
    token: str
    """Random, and part of the name of each temporary copy."""
    entries: Sequence[tuple[str, bool, bool]]
    """Each file's path from the root, whether it existed before, and whether it does afterwards."""
    new_folders: Sequence[str]
    marks: int = 0

    @property
    def replacements(self) -> list[Replacement]:
        return [
            Replacement(Path(os.path.normpath(self.root / name)), f"{self.token}-{number}", *flags)
            for number, (name, *flags) in enumerate(self.entries)
        ]

    @property
    def is_finished(self) -> bool:
        return self.marks > len(self.entries)


def parse(root: Path, data: bytes) -> Plan | None:
    """Return the plan in a journal, or None if the plan was not written completely."""
    line, is_whole, marks = data.partition(b"\n")
    if not is_whole:
        return None
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        token, rows, folders = json.loads(line)
        entries = [(name, bool(existed), bool(stays)) for name, existed, stays in rows]
        plan = Plan(root, token, entries, [*folders], len(marks))
        names = os.fsencode("".join([*folders, *(name for name, *_ in entries)]))
        is_sound = all(x.path.name and (x.existed or x.stays) for x in plan.replacements)
        if is_sound and b"\0" not in names and re.fullmatch("[0-9a-f]{16}", token):
            return plan
    raise _foreign(root)


def _foreign(root: Path) -> UsageError:
    return UsageError(f"{root / JOURNAL} is not a journal that jaxlock wrote", "Move or rename it.")


class Journal:
    def __init__(self, root: Path, file: BinaryIO) -> None:
        self._root, self._file = root, file

    def read(self) -> Plan | None:
        self._file.seek(0)
        return parse(self._root, self._file.read())

    def begin(self, plan: Plan) -> None:
        # Whoever may write in the folder must be able to recover it.
        replacement.give_to_folders_owner(self._root / JOURNAL)
        with contextlib.suppress(OSError):
            (self._root / JOURNAL).chmod(self._root.stat().st_mode & 0o664 | 0o600)
        line = json.dumps([plan.token, plan.entries, plan.new_folders]).encode() + b"\n"
        self._file.seek(0)
        while line:
            line = line[self._file.write(line) :]
        os.fsync(self._file.fileno())

    def mark(self) -> None:
        # A new size, unlike new content, is stored in order with the renames, so it needs no flush.
        self._file.truncate(self._file.seek(0, os.SEEK_END) + 1)

    def drop_marks(self) -> None:
        """Record that no file is changed any more. That needs no free space."""
        self._file.seek(0)
        self._file.truncate(self._file.read().index(b"\n") + 1)

    def clear(self) -> None:
        if self._file.seek(0, os.SEEK_END):
            self._file.truncate(0)


@contextlib.contextmanager
def opened(root: Path) -> Iterator[Journal]:
    """Wait for any write in a folder, and yield its journal. One that is left empty is deleted."""
    path = root / JOURNAL
    if os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path)):
        raise _foreign(root)

    def delete_if_empty() -> None:
        with contextlib.suppress(OSError):
            if not path.stat().st_size:
                path.unlink()

    try:
        with locks.file_lock(path, str(root)) as held:
            try:
                with open(held, "r+b", 0, closefd=False) as file:
                    yield Journal(root, file)
            finally:
                delete_if_empty()
    finally:
        if os.name == "nt":  # it cannot delete an open file
            delete_if_empty()
