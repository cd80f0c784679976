"""Changes the content of a user's file in a way that can be undone, and keeps its metadata."""

import contextlib
import errno
import itertools
import os
import stat
import sys
from dataclasses import dataclass
from pathlib import Path

from jaxlock._util import swap


class EditedMeanwhile(OSError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was edited while jaxlock ran")


def content(path: Path) -> bytes | None:
    """Return a file's bytes, or None if there is no such file."""
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def is_plain(path: Path) -> bool:
    """Whether the path is a regular file, and not a symbolic link to one."""
    return os.path.isfile(path) and not os.path.islink(path)


def is_planted(path: Path) -> bool:
    """Whether another user created the file in a shared folder such as /tmp."""
    folder = path.parent.stat()
    if sys.platform == "win32" or not folder.st_mode & stat.S_ISVTX:
        return False
    return path.lstat().st_uid not in (os.geteuid(), folder.st_uid)


def give_to_folders_owner(path: Path) -> None:
    """Keep root from leaving a file in a user's folder that the user cannot change."""
    if sys.platform != "win32" and os.geteuid() == 0:
        folder = path.parent.stat()
        with contextlib.suppress(OSError):  # NFS and user namespaces can refuse even root
            os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)


@dataclass(frozen=True)
class Replacement:
    """One file of a write, with temporary copies of its old and new content beside it.

    Undoing takes all content from those copies. So a journal cannot change a file unless its author
    could also write in that file's folder, which a cloned repository cannot do outside itself.
    """

    path: Path
    """A resolved path, with no symbolic link in it."""
    label: str
    """Makes the names of its temporary copies unique."""
    existed: bool
    stays: bool

    def _copy(self, kind: str) -> Path:
        return self.path.with_name(f".jaxlock-{self.label}.{kind}")

    def prepare(self, old: bytes | None, new: bytes | None) -> None:
        """Write the copies. "part" will become the file, and "new" stays for comparison."""
        for kind, data in (("old", old), ("new", new), ("part", new)):
            if data is None:
                continue
            _create(copy := self._copy(kind), data, 0o600 if self.existed else 0o666)
            if self.existed:
                _copy_permissions(self.path, copy)
            else:
                give_to_folders_owner(copy)
        if self.existed:
            found = self.path.stat()
            os.utime(self._copy("old"), ns=(found.st_atime_ns, found.st_mtime_ns))

    def flush(self) -> None:
        """Wait until the copies are on the disk, so that they survive a crash of the machine."""
        for copy in map(self._copy, ("old", "new", "part")):
            if copy.exists() and copy.stat().st_size:
                with open(copy, "r+b" if sys.platform == "win32" else "rb") as file:
                    os.fsync(file.fileno())

    def apply(self, old: bytes | None, detach: bool) -> None:
        """Change the file. The content that it had at the last moment becomes the backup."""
        part, backup = self._copy("part"), self._copy("old")
        if not self.existed:
            self._appear(part)
        elif not self.stays:
            os.replace(self.path, backup)
        elif detach:
            self._detach(part, backup)
        elif self._can_be_replaced_by(part) and swap.exchange(part, self.path):
            os.replace(part, backup)
        else:
            self._take(part, old)
        if self.existed and content(backup) != old:
            raise EditedMeanwhile(self.path)

    def undo(self) -> str | None:
        """Restore the file's old content, or return a sentence on why it was left as it is."""
        backup, written = self._copy("old"), self._copy("new")
        needed = [backup] * self.existed + [written] * self.stays
        if not all(is_plain(copy) and not is_planted(copy) for copy in needed):
            lost = f"{self.path} cannot be restored, since its backup is gone. Check its content."
            return None if self._was_restored() else lost
        edited = f"{self.path} was edited since, so it is kept and may still have jaxlock's change."
        if os.path.lexists(self.path) and not is_plain(self.path):
            return edited
        old = backup.read_bytes() if self.existed else None
        now, new = content(self.path), written.read_bytes() if self.stays else None
        if now == old:
            return None
        may_be_torn = self._copy("busy").exists()
        if now != new and not (may_be_torn and _is_mixture(now, old, new)):
            if not may_be_torn or old is None:
                return edited
            kept = backup.rename(self.path.with_name(f"{self.path.name}.{self.label}.orig"))
            return f"{edited} It may also be half-written, so {kept.name} has its old content."
        if old is None:
            self.path.unlink()
        elif now is None:
            os.replace(backup, self.path)
        else:
            self._take(backup, now)
        return None

    def _was_restored(self) -> bool:
        """Whether an earlier `undo` has already moved the backup into place."""
        if not (self.existed and is_plain(self.path)):
            return False
        written = self._copy("new")
        return not self.stays or (is_plain(written) and content(self.path) != content(written))

    def remove_copies(self) -> None:
        for copy in map(self._copy, ("old", "new", "part", "busy")):
            if os.path.lexists(copy):
                copy.unlink()

    def _appear(self, copy: Path) -> None:
        try:
            os.link(copy, self.path)  # unlike a rename, it replaces nothing
        except OSError:
            if os.path.lexists(self.path):
                raise EditedMeanwhile(self.path) from None
            os.replace(copy, self.path)

    def _detach(self, copy: Path, backup: Path) -> None:
        """Put a copy in the file's place, and leave its other hard links as they are."""
        if sys.platform != "linux":
            copy.chmod(stat.S_IMODE(self.path.stat().st_mode))
        elif not _copy_permissions(self.path, copy):
            raise OSError(f"{self.path} has other hard links, and a copy could not keep its owner")
        if swap.exchange(copy, self.path):
            os.replace(copy, backup)
        else:
            os.replace(copy, self.path)

    def _can_be_replaced_by(self, copy: Path) -> bool:
        return self.path.stat().st_nlink == 1 and _copy_permissions(self.path, copy)

    def _take(self, copy: Path, expected: bytes | None) -> None:
        """Give the file a copy's content: by a rename if that loses nothing, or else in place."""
        if self._can_be_replaced_by(copy):
            if content(self.path) != expected:
                raise EditedMeanwhile(self.path)
            try:
                os.replace(copy, self.path)
                return
            except OSError as error:
                if error.errno != errno.EBUSY:  # the file is a mount point, as in a container
                    raise
        data, busy = copy.read_bytes(), self._copy("busy")
        if not os.path.lexists(busy):
            _create(busy, b"", 0o600)
        with open(self.path, "r+b") as file:
            if file.read() != expected:
                busy.unlink()
                raise EditedMeanwhile(self.path)
            file.seek(0)
            file.write(data)
            file.flush()
            file.truncate()
            os.fsync(file.fileno())
        busy.unlink()


def _create(path: Path, data: bytes, mode: int) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)


def _is_mixture(now: bytes | None, old: bytes | None, new: bytes | None) -> bool:
    """Whether an interrupted overwrite of one content by the other can give these bytes."""
    if now is None or old is None or new is None or len(now) < min(len(old), len(new)):
        return False
    return all(x is None or x in both for x, *both in itertools.zip_longest(now, old, new))


def _copy_permissions(source: Path, copy: Path) -> bool:
    """Give a copy a file's owner, group, extended attributes and mode, or return False.

    The mode comes last, so a private copy never opens to anyone who may not read the file.
    """
    if sys.platform != "linux":  # elsewhere Python cannot read an access control list
        return False
    wanted, found = source.stat(), copy.stat()
    try:
        if (found.st_uid, found.st_gid) != (wanted.st_uid, wanted.st_gid):
            os.chown(copy, wanted.st_uid, wanted.st_gid)
        theirs, own = _attributes(source), _attributes(copy)
        for name in own.keys() - theirs.keys():
            os.removexattr(copy, name)
        for name, value in theirs.items() - own.items():
            os.setxattr(copy, name, value)
        copy.chmod(stat.S_IMODE(wanted.st_mode))
    except OSError:
        return False
    return True


def _attributes(path: Path) -> dict[str, bytes]:
    assert sys.platform == "linux"
    try:
        return {name: os.getxattr(path, name) for name in os.listxattr(path)}
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}
