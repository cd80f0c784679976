"""Answers a command's system calls on files: it fills the view, and refuses writes outside it.

Linux holds each such call until a thread of ours has seen it. That needs no privilege and no
namespace. It guards against accidents, and `landlock` stands behind it where the kernel has that.
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import select
import socket
import stat
import struct
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

from jaxlock.trials import landlock, system_calls
from jaxlock.trials.system_calls import AT_FDCWD, AT_SYMLINK_NOFOLLOW
from jaxlock.trials.view import View

_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_NOTIFICATION, _RESPONSE = struct.Struct("=QIIiIQ6Q"), struct.Struct("=QqiI")
_CONTINUE, _WAKE_ON_THIS_CPU, _LONGEST_PATH = 1, 1, 4096
_READING = ("find", "read", "stat", "readlink")
_WORDS = {name: row[2].split() for name, row in system_calls.CALLS.items()}


class _Call(NamedTuple):
    name: str
    arguments: tuple[int, ...]
    pid: int
    key: int
    listener: int

    @property
    def open_flags(self) -> int:
        return self.arguments[_WORDS[self.name].index("open") + 1]


class _Access(NamedTuple):
    action: str
    """A word of `system_calls.CALLS`, or `write`, which may create the file."""
    path: str
    follows: bool


class Supervisor:
    def __init__(self, view: View, may_write: Callable[[str], bool]) -> None:
        """`may_write` says which resolved paths outside the view the command may change."""
        self._view, self._may_write = view, may_write
        self.read: set[str] = set()
        """The files that the command opened, by the paths that it used."""
        self.read_in_view: set[str] = set()
        """The user's files that it opened through the view."""
        self.refused: dict[str, None] = {}
        self._crash: BaseException | None = None

    @contextlib.contextmanager
    def listening(self) -> Iterator[Callable[[], None]]:
        """Yield the function by which a new process puts itself under supervision."""
        ours, theirs = socket.socketpair()

        def join() -> None:
            socket.send_fds(theirs, [b"."], [listener := system_calls.install_filter()])
            os.close(listener)

        thread = threading.Thread(target=self._serve, args=(ours,), daemon=True)
        thread.start()
        try:
            yield join
        finally:
            theirs.shutdown(socket.SHUT_RDWR)
            thread.join()
            ours.close()
            theirs.close()
        if self._crash:
            raise self._crash

    def _serve(self, channel: socket.socket) -> None:
        """Answer until the channel closes. Without a listener, the command's calls all fail."""
        for listener in socket.recv_fds(channel, 1, 1)[1]:
            with contextlib.suppress(OSError):  # from Linux 6.6, and it halves the time of a call
                fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_THIS_CPU)
            waiting = select.poll()
            waiting.register(listener, select.POLLIN)
            waiting.register(channel, select.POLLIN)
            try:
                while waiting.poll() == [(listener, select.POLLIN)]:
                    with contextlib.suppress(FileNotFoundError, InterruptedError):  # it was killed
                        self._answer(listener)
            except BaseException as error:
                self._crash = error
            finally:
                os.close(listener)

    def _answer(self, listener: int) -> None:
        fcntl.ioctl(listener, _RECEIVE, received := bytearray(_NOTIFICATION.size))
        key, pid, _, number, _, _, *arguments = _NOTIFICATION.unpack(received)
        call = _Call(system_calls.by_number()[number], (*arguments,), pid, key, listener)
        try:
            result = self._examine(call)
            response = (0, 0, _CONTINUE) if result is None else (result, 0, 0)
        except OSError as failed:
            response = 0, -(failed.errno or errno.EIO), 0
        fcntl.ioctl(listener, _SEND, _RESPONSE.pack(key, *response))

    def _examine(self, call: _Call) -> int | None:
        """Prepare the view for a call. Returns its result, unless the kernel is to go on with it.

        Raises OSError if the call is to fail.
        """
        try:
            memory = os.open(f"/proc/{call.pid}/mem", os.O_RDWR)
        except PermissionError:  # a process may hide its memory, as ssh-agent does
            if landlock.version() or _only_reads(call):
                return None
            raise
        try:
            for access in _accesses(call, memory):
                if (original := self._prepare(access, call.pid)) and not access.follows:
                    return _as_if_no_link(call, access.action, original, memory)
        finally:
            os.close(memory)
        return None

    def _prepare(self, access: _Access, pid: int) -> str | None:
        """Return the user's file, if the call only reads a link that stands for one."""
        view, (action, path, follows) = self._view, access
        if action in _READING and not view.holds(path):
            if action == "read":
                self.read.add(path)
            return None
        path = view.resolve(path, follows, pid)
        if not view.holds(path):
            if action == "read":
                self.read.add(path)
            elif action not in _READING:
                self._require_leave(action, path)
        elif action in ("remove", "move"):
            view.detach(path, whole=action == "move")
        elif action not in ("find", "create"):
            original = view.original(path)
            if original and action in ("read", "write"):
                self.read_in_view.add(original)
            if action == "read":
                view.list_folder(path)
            if action in _READING:
                return original
            view.copy(path, with_content=action != "overwrite")
        return None

    def _require_leave(self, action: str, path: str) -> None:
        """Raise the error for a call that would change something outside the view."""
        if self._may_write(path):
            return
        try:
            mode = os.lstat(path).st_mode
        except FileNotFoundError:
            if action in ("change", "remove"):
                raise
        else:
            if action == "create":
                raise FileExistsError(errno.EEXIST, path)
            if action in ("write", "overwrite") and not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
                return  # a device or a pipe
        self.refused[path] = None
        raise PermissionError(errno.EACCES, path)


def _as_if_no_link(call: _Call, action: str, original: str, memory: int) -> int:
    """Make a call on the user's file, where it would show that the view has a link for that."""
    if action == "readlink":
        raise OSError(errno.EINVAL, "not a link")
    if action == "stat":
        address, result = system_calls.stat_as(call.name, original, call.arguments)
        os.pwrite(memory, result, address)
        return 0
    with open(original, "rb") as file:
        closes = call.open_flags & os.O_CLOEXEC
        request = struct.pack("=QIIII", call.key, 0, file.fileno(), 0, closes)
        return fcntl.ioctl(call.listener, _ADD_DESCRIPTOR, bytearray(request))


def _only_reads(call: _Call) -> bool:
    words = [word.removeprefix("link-") for word in _WORDS[call.name]]
    actions = [_opening(call.open_flags)] if "open" in words else words
    return any(action in _READING for action in actions)


def _opening(flags: int) -> str:
    if flags & os.O_PATH:
        return "find"
    if flags & os.O_TRUNC:
        return "overwrite"
    return "write" if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT) else "read"


def _accesses(call: _Call, memory: int) -> Iterator[_Access]:
    words, arguments, pid, folder = _WORDS[call.name], call.arguments, call.pid, AT_FDCWD
    follows_by_flags = "flags" not in words or not (
        arguments[words.index("flags")] & AT_SYMLINK_NOFOLLOW
    )
    for position, word in enumerate(words):
        argument, action = arguments[position], word.removeprefix("link-")
        if word in ("at", "file"):
            folder = ctypes.c_int(argument).value
        if word in ("at", "flags", "-"):
            continue
        follows = follows_by_flags and action == word
        if word == "open":
            action, follows = _opening(call.open_flags), not call.open_flags & os.O_NOFOLLOW
        path = _text_at(memory, argument) if argument and word != "file" else ""
        if not path and (action in _READING or folder == AT_FDCWD):
            continue  # it asks about an open file, or the kernel will refuse the empty path
        if not path.startswith("/"):
            base = os.readlink(f"/proc/{pid}/{'cwd' if folder == AT_FDCWD else f'fd/{folder}'}")
            if not base.startswith("/"):
                continue  # a pipe or a socket
            path = f"{base}/{path}" if path else base
        yield _Access("change" if word == "file" else action, path, follows)


def _text_at(memory: int, address: int) -> str:
    """Most paths are short, and reading a page of another process takes time."""
    if address >= 2**63:
        raise OSError(errno.EFAULT, "bad address")
    text, end, _ = os.pread(memory, 256, address).partition(b"\0")
    if not end:
        text = os.pread(memory, _LONGEST_PATH, address).partition(b"\0")[0]
    return os.fsdecode(text)
