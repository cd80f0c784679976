"""A throwaway view of the whole file system, whose entries are made when a command looks for them.

The path /a/b is PREFIX/a/b in the view. Every folder there is a real one. A file is a link to the
original until the command changes it, and then it is a copy. So a trial costs what the command
touches, however much data there is. `supervisor` tells the view what the command is about to do.
"""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Callable
from pathlib import Path

#: Begins the target of a link that stands for a file. A link of the user's never does.
_MARK = "/././."
_MOST_LINKS = 40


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
        self._unlisted: dict[str, set[str]] = {self.prefix: set()}
        """The folders that may still lack entries, each with the names that were looked up."""
        self._stubs: set[str] = set()
        """Empty files that give a listing its names. A lookup replaces them."""
        self._stub = ""

    def holds(self, path: str) -> bool:
        return is_within(path, self.prefix)

    def inside(self, real: str | Path) -> str:
        """Return the place in the view of an absolute path, and make the entries on the way."""
        self.resolve(path := f"{self.prefix}{real}", follow=True)
        return path

    def resolve(self, path: str, follow: bool, pid: int | str = "self") -> str:
        """Return an absolute path without links, as that process would see it.

        This makes the entries on the way. It never follows the link that stands for a file, and it
        follows another link at the end only with `follow`.
        """
        here, pending, links = "", path.split("/")[::-1], 0
        while pending:
            name = pending.pop()
            if name in ("", "."):
                continue
            if name == "..":
                here = here.rpartition("/")[0]
                continue
            if here == "/proc" and name in ("self", "thread-self") and pid != "self":
                name = str(pid)
            step = f"{here}/{name}"
            if step not in self._folders:
                self._look_up(here, name)
                target = _target(step) if pending or follow else None
                if target and not target.startswith(_MARK):
                    if (links := links + 1) > _MOST_LINKS:
                        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
                    pending += target.split("/")[::-1]
                    here = "" if target.startswith("/") else here
                    continue
            here = step
        return here or "/"

    def original(self, path: str) -> str | None:
        """Return the user's file for which a resolved path stands, unless it is a copy by now."""
        target = None if path in self._folders else _target(path)
        return target.removeprefix(_MARK) if target and target.startswith(_MARK) else None

    def list_folder(self, folder: str) -> None:
        """Give a folder all its names. Does nothing for a path that is no folder."""
        if (known := self._unlisted.get(folder)) is None:
            return
        with os.scandir(folder.removeprefix(self.prefix) or "/") as entries:
            for entry in entries:
                if entry.name in known:
                    continue
                if entry.is_file(follow_symlinks=False):
                    self._add_stub(f"{folder}/{entry.name}")
                    known.add(entry.name)
                else:
                    self._look_up(folder, entry.name)
        del self._unlisted[folder]

    def copy(self, path: str, with_content: bool = True) -> None:
        """Replace the link that stands for a file by a copy, which the command may change."""
        if original := self.original(path):
            draft = f"{self._scratch}/draft"
            try:
                if with_content:
                    shutil.copy2(original, draft)
                else:
                    Path(draft).touch()
                    shutil.copymode(original, draft)
                os.replace(draft, path)
            finally:
                Path(draft).unlink(missing_ok=True)

    def detach(self, path: str, whole: bool) -> None:
        """Prepare a path for its removal or, with all that is below it, for a move."""
        if path not in self._folders:
            return
        self.list_folder(path)
        for name in os.listdir(path) if whole else ():
            self._look_up(path, name)
            self.detach(f"{path}/{name}", whole)
        if whole or not os.listdir(path):
            self._folders.discard(path)

    def _look_up(self, folder: str, name: str) -> None:
        """Make an entry, the first time that its name is asked for."""
        path, known = f"{folder}/{name}", self._unlisted.get(folder)
        real = path.removeprefix(self.prefix)
        if path in self._stubs:
            self._stubs.remove(path)
            os.symlink(real if self._is_shared(real) else _MARK + real, f"{self._scratch}/link")
            os.replace(f"{self._scratch}/link", path)
        elif known is not None and name not in known:
            with contextlib.suppress(FileNotFoundError):
                self._mirror(real, path)
            known.add(name)

    def _mirror(self, real: str, path: str) -> None:
        mode = os.lstat(real).st_mode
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
            self._unlisted[path] = set()

    def _add_stub(self, path: str) -> None:
        """A hard link is several times quicker than a new file, but their number is limited."""
        try:
            os.link(self._stub, path)
        except OSError:
            self._stub = f"{self._scratch}/stub{len(self._stubs)}-{os.urandom(4).hex()}"
            os.close(os.open(self._stub, os.O_CREAT | os.O_EXCL, 0))
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0))
        self._stubs.add(path)


def _target(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:  # it is no link, or is not there
        return None
