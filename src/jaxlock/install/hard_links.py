"""Decides which files an environment shares with the cache, and gives it copies of the others.

uv and rattler clone files where the file system can, and otherwise make hard links. An edit of a
hard link would reach the cache and every other environment. So only compiled files stay linked,
which are most of the bytes and which nobody edits, and those are made read-only.
"""

import contextlib
import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from jaxlock._util import files
from jaxlock.environment import RECORD_COPY
from jaxlock.install import folder

_COMPILED = (
    b"\x7fELF",
    b"\xcf\xfa\xed\xfe",  # Mach-O
    b"\xca\xfe\xba\xbe",  # Mach-O for several architectures
    b"MZ\x90\x00",  # Windows
    b"MZx\x00",  # Windows, from LLVM's linker
    b"!<arch>\n",  # a static library
    b"BC\xc0\xde",  # LLVM bitcode
    b"TZif",  # a time zone
    b"\x1a\x01",  # a terminal's description
    b"\x1e\x02",  # the same, with 32-bit numbers
)
_BINARY = getattr(os, "O_BINARY", 0)
_BLOCK = 2**18


def options_for_uv() -> list[str]:
    """Return what stops UV_LINK_MODE from making every file a symbolic link into the cache."""
    return ["--link-mode=hardlink"] * (os.environ.get("UV_LINK_MODE") == "symlink")


def take(
    source: str, target: str, sound_state: str | None = None, sound_at: int = 0
) -> bytes | None:
    """Make a new file from one in the cache, as a link or a copy, and return its SHA-256.

    None means that the file is known to be sound: it has the `sound_state`, or its inode has not
    changed since `sound_at`. No program can set that time back, but each new link moves it on.
    """
    with _Opened(source) as file:
        if not file.is_compiled():
            if file.found.st_ctime_ns >= sound_at:
                return file.digest(copy_to=target)
            file.copy(target)
            return None
        try:
            os.link(source, target)
        except OSError:  # the cache is on another disk
            return file.digest(copy_to=target)
        file.protect()
        return None if sound_state == files.state(file.found) else file.digest()


def separate_new(path: str) -> bytes:
    """Give an unfinished environment its own copy of a file if need be, and return the SHA-256."""
    with _Opened(path) as file:
        if file.found.st_nlink == 1:
            return file.digest()
        if file.is_compiled():
            file.protect()
            return file.digest()
        if sys.platform != "win32":  # there, an open file cannot be deleted
            os.unlink(path)
            return file.digest(copy_to=path)
        digest = file.digest(copy_to=f"{path}.part")
    os.replace(f"{path}.part", path)
    return digest


def separate(prefix: Path, everything: bool = False) -> None:
    """Replace hard links by copies: all but the compiled files, or else `everything`."""
    is_finished = (prefix / RECORD_COPY).exists()
    separate_files((path for path, _ in _files(prefix)), everything, is_finished)


def separate_files(paths: Iterator[str], everything: bool = False, atomic: bool = True) -> None:
    """Replace these hard links by copies. With `atomic`, a running job never misses a file."""
    for path in paths:
        if (found := os.lstat(path)).st_nlink == 1 or not stat.S_ISREG(found.st_mode):
            continue
        with _Opened(path) as file:
            if file.is_compiled() and not everything:
                file.protect()
                continue
        if atomic or everything:
            _copy(path, stat.S_IMODE(found.st_mode) | stat.S_IWUSR)
        else:
            separate_new(path)


class _Opened:
    """A file whose first block has been read. An install reads 15,000, so it uses few calls."""

    def __init__(self, path: str) -> None:
        self.descriptor = os.open(path, os.O_RDONLY | _BINARY)

    def __enter__(self) -> "_Opened":
        try:
            self.found = os.fstat(self.descriptor)
            self.start = os.read(self.descriptor, min(self.found.st_size, _BLOCK))
        except OSError:
            os.close(self.descriptor)
            raise
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def is_compiled(self) -> bool:
        return self.start.startswith(_COMPILED) and self.start.find(0, 0, 1024) >= 0

    def protect(self) -> None:
        """Make it read-only, except on Windows, which could then not delete it."""
        mode = 0o555 if self.found.st_mode & stat.S_IXUSR else 0o444
        if sys.platform != "win32" and stat.S_IMODE(self.found.st_mode) != mode:
            with contextlib.suppress(PermissionError):  # another user unpacked it
                os.fchmod(self.descriptor, mode)

    def _blocks(self) -> Iterator[bytes]:
        block, left = self.start, self.found.st_size
        while block:
            yield block
            left -= len(block)
            block = os.read(self.descriptor, _BLOCK) if left > 0 else b""

    def digest(self, copy_to: str | None = None) -> bytes:
        """Return the SHA-256 of the content, and write that to a new file if one is named."""
        digest = hashlib.sha256()
        if copy_to:
            self.copy(copy_to, digest.update)
        else:
            for block in self._blocks():
                digest.update(block)
        return digest.digest()

    def copy(self, target: str, on_block: Callable[[bytes], object] = len) -> None:
        mode = 0o777 if self.found.st_mode & stat.S_IXUSR else 0o666
        copy = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, mode)
        try:
            for block in self._blocks():
                on_block(block)
                while block:
                    block = block[os.write(copy, block) :]
        finally:
            os.close(copy)


def widen_modes(prefix: Path, listed: Collection[str]) -> None:
    """Let those who may enter the environment read the packages' files, which are `listed`.

    Links and clones have the modes of the umask that unpacked them, or of another environment's
    chmod. A private environment that shares them stays private, since its folders are its own.
    """
    readers = stat.S_IMODE((prefix / "conda-meta").stat().st_mode) & 0o444
    if sys.platform == "win32" or not any(_lacks(path, readers) for path in listed):
        return
    ours = {os.path.normpath(path) for path in listed}
    for path, entry in _files(prefix):
        # The lists leave out bytecode and themselves.
        if path in ours or path.endswith(".pyc") or os.path.dirname(path).endswith(".dist-info"):
            mode = stat.S_IMODE(entry.stat().st_mode)
            wider = files.executable(mode | readers) if mode & stat.S_IXUSR else mode | readers
            if wider != mode:
                try:
                    os.chmod(path, wider)
                except PermissionError:  # another user unpacked it
                    _copy(path, wider)


def _lacks(path: str, readers: int) -> bool:
    try:
        return os.stat(path).st_mode & readers != readers
    except OSError:
        return False


def _files(prefix: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield the files in the folders that packages use, and not those that the user added."""
    ours = {path.name for path in folder.own_entries(prefix)}
    waiting = [entry for entry in os.scandir(prefix) if entry.name in ours]
    while waiting:
        if (entry := waiting.pop()).is_dir(follow_symlinks=False):
            waiting += os.scandir(entry)
        elif entry.is_file(follow_symlinks=False):
            yield entry.path, entry


def _copy(path: str, mode: int) -> None:
    with files.staged(Path(path)) as temporary:
        shutil.copy2(path, temporary)  # with its time, which its bytecode is checked against
        temporary.chmod(mode)
