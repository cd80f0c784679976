"""A throwaway view of the whole file system, whose entries are made when a command needs them.

The path /a/b is PREFIX/a/b in the view. Every folder there is a real one. A file is absent, or is
a link to the original, until the command changes it, and then it is a copy. So a trial costs what
the command touches, however much data there is. `supervisor` says what the command is about to do.
"""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

#: Begins the target of a link that stands for a file. A link of the user's never does.
_MARK = "/././."
_MOST_LINKS = 40


class Entry(NamedTuple):
    name: str
    inode: int
    kind: int
    """The file type bits of its mode, or 0 if they are not known."""


def is_within(path: str, folder: str) -> bool:
    """Return whether a resolved path is the folder or lies below it."""
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


class View:
    def __init__(self, scratch: Path, is_shared: Callable[[str], bool]) -> None:
        """`is_shared` says which real paths the command reaches directly, through a plain link."""
        self._scratch = os.path.realpath(scratch)
        self.prefix, self._is_shared = f"{self._scratch}/v", is_shared
        os.mkdir(self.prefix, 0o700)
        self._folders = {self.prefix, *map(str, Path(self.prefix).parents)}
        """Paths that are known to be folders, which saves asking the system."""
        self._decided: dict[str, set[str]] = {self.prefix: set()}
        """For each folder that mirrors a real one, the names that no longer depend on that."""

    def holds(self, path: str) -> bool:
        return is_within(path, self.prefix)

    def inside(self, real: str | Path) -> str:
        """Return the place in the view of an absolute path, and make the entries on the way."""
        self.resolve(path := f"{self.prefix}{real}", follow=True)
        return path

    def resolve(
        self, path: str, follow: bool, pid: int | None = None, to_read: bool = False
    ) -> str:
        """Return an absolute path without links, as the process `pid` would see it.

        This makes the entries on the way, but for a file whose `original` the caller is `to_read`.
        It never follows the link that stands for a file, and another at the end only with `follow`.
        """
        here, pending, links = "", path.split("/")[::-1], 0
        while pending:
            name = pending.pop()
            if name in ("", "."):
                continue
            if name == "..":
                here = here.rpartition("/")[0]
                continue
            if here == "/proc" and name in ("self", "thread-self") and pid:
                name = str(pid)
            step = f"{here}/{name}"
            if step not in self._folders:
                if not self._look_up(here, name, but_for_a_file=to_read and not pending):
                    return step
                target = _target(step) if pending or follow else None
                if target and not target.startswith(_MARK):
                    if (links := links + 1) > _MOST_LINKS:
                        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
                    pending += target.split("/")[::-1]
                    here = "" if target.startswith("/") else here
                    continue
            here = step
        return here or "/"

    def is_absent(self, path: str) -> bool:
        """Return whether a resolved path is a file of the user's that has no entry yet."""
        folder, _, name = path.rpartition("/")
        return folder in self._decided and name not in self._decided[folder]

    def original(self, path: str) -> str | None:
        """Return the user's file for which a resolved path stands, unless it is a copy by now."""
        if self.is_absent(path):
            return path.removeprefix(self.prefix)
        target = None if path in self._folders else _target(path)
        return target.removeprefix(_MARK) if target and target.startswith(_MARK) else None

    def entries(self, folder: str) -> list[Entry]:
        """Return what a folder holds for the command."""
        found = [Entry(x.name, x.inode(), self._kind(x)) for x in os.scandir(folder)]
        return found + [Entry(x.name, x.inode(), _kind(x)) for x in self._undecided(folder)]

    def copy(self, path: str, with_content: bool = True) -> None:
        """Replace the link that stands for a file by a copy, which the command may change."""
        if original := self.original(path):
            temporary = f"{self._scratch}/temporary"
            try:
                if with_content:
                    shutil.copy2(original, temporary)
                else:
                    Path(temporary).touch()
                    shutil.copymode(original, temporary)
                os.replace(temporary, path)
            finally:
                Path(temporary).unlink(missing_ok=True)

    def detach(self, path: str, whole: bool) -> None:
        """Prepare a path for its removal or, with all that is below it, for a move."""
        if path not in self._folders:
            return
        for entry in self._undecided(path):
            self._look_up(path, entry.name)
        self._decided.pop(path, None)
        for name in os.listdir(path) if whole else ():
            self.detach(f"{path}/{name}", whole)
        if whole or not os.listdir(path):
            self._folders.discard(path)

    def _undecided(self, folder: str) -> list[os.DirEntry[str]]:
        if (decided := self._decided.get(folder)) is None:
            return []
        real = os.scandir(folder.removeprefix(self.prefix) or "/")
        return [x for x in real if x.name not in decided and x.path != self._scratch]

    def _kind(self, entry: os.DirEntry[str]) -> int:
        return stat.S_IFREG if entry.is_symlink() and self.original(entry.path) else _kind(entry)

    def _look_up(self, folder: str, name: str, but_for_a_file: bool = False) -> bool:
        """Make an entry, the first time that its name is needed. False if that was left undone."""
        decided = self._decided.get(folder)
        if decided is not None and name not in decided:
            path = f"{folder}/{name}"
            with contextlib.suppress(FileNotFoundError):
                mode = os.lstat(real := path.removeprefix(self.prefix)).st_mode
                if but_for_a_file and stat.S_ISREG(mode):
                    return False
                self._mirror(real, mode, path)
            decided.add(name)
        return True

    def _mirror(self, real: str, mode: int, path: str) -> None:
        if real == self._scratch:  # or the view would hold itself
            return
        if stat.S_ISLNK(mode):
            target = os.readlink(real)
            os.symlink(self.prefix + target if target.startswith("/") else target, path)
        elif self._is_shared(real) or not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
            os.symlink(real, path)
        elif stat.S_ISREG(mode):
            os.symlink(_MARK + real, path)
        else:
            os.mkdir(path, stat.S_IMODE(mode) | stat.S_IRWXU)
            self._folders.add(path)
            self._decided[path] = set()


def _kind(entry: os.DirEntry[str]) -> int:
    if entry.is_symlink():
        return stat.S_IFLNK
    return stat.S_IFREG if entry.is_file() else stat.S_IFDIR if entry.is_dir() else 0


def _target(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:  # it is no link, or is not there
        return None
