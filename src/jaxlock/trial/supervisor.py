"""Answers a command's system calls on files: it fills the view, and refuses writes outside it.

Linux holds each such call until a thread of ours has seen it. That needs no privilege and no
namespace. It guards against accidents, and `landlock` stands behind it where the kernel has that.
"""

import contextlib
import errno
import fcntl
import itertools
import os
import select
import socket
import stat
import struct
import threading
from collections.abc import Callable, Iterator

from jaxlock.trial import landlock, system_calls
from jaxlock.trial.held_call import READING, Access, HeldCall
from jaxlock.trial.view import Entry, View

_SET_FLAGS, _WAKE_ON_THIS_CPU = 0x40082104, 1
#: The supervisor can do these on the user's file, in the command's place.
_ANSWERABLE = ("read", "stat", "readlink")
#: These have a service start a program, which is then no child of the command's.
_LAUNCHERS = ("srun", "sbatch", "ssh", "pdsh", "pbsdsh", "qsub", "blaunch", "jsrun", "aprun")
_DIRECTORY_ENTRY = struct.Struct("=QqHB")


class Supervisor:
    def __init__(self, view: View, may_write: Callable[[str], bool]) -> None:
        """`may_write` says which resolved paths outside the view the command may change."""
        self._view, self._may_write = view, may_write
        self.read: set[str] = set()
        """The files that the command opened, by the paths that it used."""
        self.read_in_view: set[str] = set()
        """The user's files that it opened through the view."""
        self.refused: dict[str, None] = {}
        self.launcher: str | None = None
        """The program by which the command tried to go on elsewhere, where it has no view."""
        self._listings: dict[int, list[Entry]] = {}
        """What remains of each listing that is under way, by the position of its open folder."""
        self._positions = itertools.count(1)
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
                        self._answer(HeldCall(listener))
            except BaseException as error:
                self._crash = error
            finally:
                os.close(listener)

    def _answer(self, call: HeldCall) -> None:
        try:
            result = self._examine(call)
        except OSError as failed:
            call.respond(error=failed.errno or errno.EIO)
        else:
            call.respond(result)

    def _examine(self, call: HeldCall) -> int | None:
        """Prepare the view for a call. Returns its result, unless the kernel is to go on with it.

        Raises OSError if the call is to fail.
        """
        if not call.open_memory():
            if landlock.version() or call.only_reads:
                return None
            raise PermissionError(errno.EACCES, "the call cannot be examined")
        for access in call.accesses():
            if access.action == "list":
                return self._list(call, access.path) if self._view.holds(access.path) else None
            if original := self._prepare(access, call.pid):
                return _call_on_original(call, access.action, original)
        return None

    def _prepare(self, access: Access, pid: int) -> str | None:
        """Return the user's file, if the call would notice that the view only stands in for it."""
        view, (action, path, follows) = self._view, access
        if action not in READING or view.holds(path):
            path = view.resolve(path, follows, pid, to_read=action in _ANSWERABLE)
        if action == "run" and os.path.basename(path) in _LAUNCHERS and os.path.exists(path):
            self.launcher = os.path.basename(path)
            raise PermissionError(errno.EPERM, path)
        if not view.holds(path):
            if action in ("read", "run"):
                self.read.add(path)
            elif action not in READING:
                self._require_writable(action, path)
        elif action in ("remove", "move"):
            view.detach(path, whole=action == "move")
        elif action not in ("find", "create") and (original := view.original(path)):
            if action in ("read", "run", "write"):
                self.read_in_view.add(original)
            if action not in READING:
                view.copy(path, with_content=action != "overwrite")
            elif view.is_absent(path) or not follows:
                return original
        return None

    def _list(self, call: HeldCall, folder: str) -> int:
        """Answer getdents64, so that a large folder needs no entries in the view.

        The command's descriptor is replaced by one whose position says how far it has read.
        """
        number, address, room = call.arguments[:3]
        position, flags = call.position_and_flags(number)
        if not position:
            dots = [Entry(name, 1, stat.S_IFDIR) for name in ("..", ".")]
            self._listings[position := next(self._positions)] = self._view.entries(folder) + dots
            os.lseek(own := os.open(folder, os.O_RDONLY), position, os.SEEK_SET)
            call.give(own, flags, number)
        remaining, records = self._listings.get(position, []), bytearray()
        while remaining:
            name = os.fsencode(remaining[-1].name)
            length = (_DIRECTORY_ENTRY.size + len(name) + 8) // 8 * 8
            if len(records) + length > room:
                break
            _, inode, kind = remaining.pop()
            record = _DIRECTORY_ENTRY.pack(inode, position, length, kind // stat.S_IFIFO) + name
            records += record.ljust(length, b"\0")
        call.write(address, bytes(records))
        return len(records)

    def _require_writable(self, action: str, path: str) -> None:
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


def _call_on_original(call: HeldCall, action: str, original: str) -> int:
    """Make a call on the user's file, and give the command its result."""
    if action == "readlink":
        raise OSError(errno.EINVAL, "not a link")
    if action == "stat":
        call.write(*system_calls.stat_as(call.name, original, call.arguments))
        return 0
    return call.give(os.open(original, call.open_flags), call.open_flags)
