"""A system call that waits for the supervisor: the paths that it names, and ways to answer it."""

import ctypes
import errno
import fcntl
import os
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from jaxlock.trial import system_calls
from jaxlock.trial.system_calls import AT_FDCWD, AT_SYMLINK_NOFOLLOW

_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_NOTIFICATION, _RESPONSE = struct.Struct("=QIIiIQ6Q"), struct.Struct("=QqiI")
_CONTINUE, _AT_THIS_NUMBER, _LONGEST_PATH = 1, 1, 4096
_WORDS = {name: row[2].split() for name, row in system_calls.CALLS.items()}

#: The actions that change nothing.
READING = ("read", "stat", "readlink", "find", "run", "list")


class Access(NamedTuple):
    action: str
    """A word of `system_calls.CALLS`. Opening is `find`, `read`, `write` or `overwrite`."""
    path: str
    follows: bool


class HeldCall:
    def __init__(self, listener: int) -> None:
        """Take up the next call. Raises FileNotFoundError if its process was killed."""
        fcntl.ioctl(listener, _RECEIVE, received := bytearray(_NOTIFICATION.size))
        self._key, self.pid, _, number, _, _, *self.arguments = _NOTIFICATION.unpack(received)
        self.name, self._listener = system_calls.by_number()[number], listener
        self._words, self._memory = _WORDS[self.name], -1

    def respond(self, result: int | None = None, error: int = 0) -> None:
        """End the wait. With no result and no error, the kernel goes on to make the call."""
        if self._memory >= 0:
            os.close(self._memory)
        flags = _CONTINUE if result is None and not error else 0
        fcntl.ioctl(self._listener, _SEND, _RESPONSE.pack(self._key, result or 0, -error, flags))

    def open_memory(self) -> bool:
        """Return False if the process hides its memory, as ssh-agent does."""
        try:
            self._memory = os.open(f"/proc/{self.pid}/mem", os.O_RDWR)
        except PermissionError:
            return False
        return True

    def write(self, address: int, content: bytes) -> None:
        os.pwrite(self._memory, content, address)

    def give(self, descriptor: int, flags: int, number: int | None = None) -> int:
        """Pass an open file to the process and close ours. Returns its number there."""
        how = (0, descriptor, 0) if number is None else (_AT_THIS_NUMBER, descriptor, number)
        request = struct.pack("=QIIII", self._key, *how, flags & os.O_CLOEXEC)
        try:
            return int(fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, bytearray(request)))
        finally:
            os.close(descriptor)

    def position_and_flags(self, number: int) -> tuple[int, int]:
        """Return those of one of the process's open files."""
        with open(f"/proc/{self.pid}/fdinfo/{number}", "rb") as file:
            position, flags = re.findall(rb"\d+", file.read())[:2]
        return int(position), int(flags, 8)

    @property
    def open_flags(self) -> int:
        return ctypes.c_int(self.arguments[self._words.index("open") + 1]).value

    @property
    def only_reads(self) -> bool:
        return any(self._action(word) in READING for word in self._words)

    def accesses(self) -> Iterator[Access]:
        words, folder = self._words, AT_FDCWD
        flags = self.arguments[words.index("flags")] if "flags" in words else 0
        for word, argument in zip(words, self.arguments, strict=False):
            is_descriptor = word in ("at", "file", "list")
            if is_descriptor:
                folder = ctypes.c_int(argument).value
            if word in ("at", "flags", "-"):
                continue
            action = self._action(word)
            follows = not (word.startswith("link-") or flags & AT_SYMLINK_NOFOLLOW)
            follows &= not (word == "open" and self.open_flags & os.O_NOFOLLOW)
            path = self._text_at(argument) if argument and not is_descriptor else ""
            if not (path or is_descriptor) and (action in READING or folder == AT_FDCWD):
                continue  # it asks about an open file, or the kernel will refuse the empty path
            if path.startswith("/"):
                yield Access(action, path, follows)
            elif (base := self._path_of(folder)).startswith("/"):  # and no pipe or socket
                yield Access(action, f"{base}/{path}" if path else base, follows)

    def _action(self, word: str) -> str:
        if word != "open":
            return "change" if word == "file" else word.removeprefix("link-")
        if (flags := self.open_flags) & os.O_PATH:
            return "find"
        if flags & os.O_TRUNC:
            return "overwrite"
        return "write" if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT) else "read"

    def _path_of(self, number: int) -> str:
        try:
            return os.readlink(
                f"/proc/{self.pid}/{'cwd' if number == AT_FDCWD else f'fd/{number}'}"
            )
        except FileNotFoundError:
            raise OSError(errno.EBADF, "bad descriptor") from None

    def _text_at(self, address: int) -> str:
        """Most paths are short, and reading a page of another process takes time."""
        if address >= 2**63:
            raise OSError(errno.EFAULT, "bad address")
        text, end, _ = os.pread(self._memory, 256, address).partition(b"\0")
        if not end:
            text = os.pread(self._memory, _LONGEST_PATH, address).partition(b"\0")[0]
        return os.fsdecode(text)
