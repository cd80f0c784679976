"""Linux's system calls that name a file, and a seccomp filter that holds them for a listener."""

import ctypes
import errno
import functools
import os
import platform
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

#: By name: the number on x86-64, the number on Arm, and what each argument is.
#: `at` is the folder of the next path, `file` a descriptor whose file is changed, `list` one that
#: is listed, and `flags` the AT_ flags. Every other word is a path, and says what the call does
#: with it. `link-` before it means that a link at the end of the path is not followed.
CALLS = {
    "open": (2, None, "open"),
    "openat": (257, 56, "at open"),
    "creat": (85, None, "overwrite"),
    "stat": (4, None, "stat"),
    "lstat": (6, None, "link-stat"),
    "newfstatat": (262, 79, "at stat - flags"),
    "statx": (332, 291, "at stat flags"),
    "readlink": (89, None, "link-readlink"),
    "readlinkat": (267, 78, "at link-readlink"),
    "getdents64": (217, 61, "list"),
    "access": (21, None, "find"),
    "faccessat": (269, 48, "at find"),
    "faccessat2": (439, 439, "at find"),
    "chdir": (80, 49, "find"),
    "statfs": (137, 43, "find"),
    "getxattr": (191, 8, "find"),
    "listxattr": (194, 11, "find"),
    "inotify_add_watch": (254, 27, "- find"),
    "execve": (59, 221, "run"),
    "execveat": (322, 281, "at run"),
    "truncate": (76, 45, "change"),
    "chmod": (90, None, "change"),
    "fchmod": (91, 52, "file"),
    "fchmodat": (268, 53, "at change"),
    "chown": (92, None, "change"),
    "fchown": (93, 55, "file"),
    "lchown": (94, None, "link-change"),
    "fchownat": (260, 54, "at change - - flags"),
    "utime": (132, None, "change"),
    "utimes": (235, None, "change"),
    "futimesat": (261, None, "at change"),
    "utimensat": (280, 88, "at change - flags"),
    "setxattr": (188, 5, "change"),
    "lsetxattr": (189, 6, "link-change"),
    "fsetxattr": (190, 7, "file"),
    "removexattr": (197, 14, "change"),
    "lremovexattr": (198, 15, "link-change"),
    "fremovexattr": (199, 16, "file"),
    "mkdir": (83, None, "link-create"),
    "mkdirat": (258, 34, "at link-create"),
    "mknod": (133, None, "link-create"),
    "mknodat": (259, 33, "at link-create"),
    "symlink": (88, None, "- link-create"),
    "symlinkat": (266, 36, "- at link-create"),
    "link": (86, None, "change link-create"),
    "linkat": (265, 37, "at change at link-create"),
    "unlink": (87, None, "link-remove"),
    "unlinkat": (263, 35, "at link-remove"),
    "rmdir": (84, None, "link-remove"),
    "rename": (82, None, "link-move link-move"),
    "renameat": (264, 38, "at link-move at link-move"),
    "renameat2": (316, 276, "at link-move at link-move"),
}
#: Newer ways to reach a file: io_uring_setup, openat2, fchmodat2, and the calls from setxattrat on.
#: The filter says that the kernel lacks them, and programs then use the calls above.
_UNKNOWN, _FIRST_UNKNOWN = (425, 437, 452), 463

AT_FDCWD, AT_SYMLINK_NOFOLLOW = -100, 0x100


class Architecture(NamedTuple):
    column: int
    audit_number: int
    seccomp: int
    stat_size: int


ARCHITECTURE = {
    "x86_64": Architecture(0, 0xC000003E, 317, 144),
    "aarch64": Architecture(1, 0xC00000B7, 277, 128),
}.get(platform.machine())

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _NOTIFY, _NOT_IMPLEMENTED = 0x7FFF0000, 0x7FC00000, 0x50000 | errno.ENOSYS
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1 << 3, 1 << 5
_SET_NO_NEW_PRIVILEGES = 38


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _as_words(*arguments: object) -> Iterator[object]:
    return (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)


def syscall(number: int, *arguments: object) -> int:
    """Make a system call, and return its result. Raises OSError."""
    return _checked(_libc().syscall(*_as_words(number, *arguments)))


def forbid_new_privileges() -> None:
    """Give up set-user-ID programs, which Linux requires before a process may confine itself."""
    _checked(_libc().prctl(*_as_words(_SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))


def _number(name: str) -> int:
    """Return a call's number on this machine, or -1 if it has no such call."""
    assert ARCHITECTURE
    number = CALLS[name][ARCHITECTURE.column]
    return number if isinstance(number, int) else -1


@functools.cache
def by_number() -> dict[int, str]:
    return {_number(name): name for name in CALLS if _number(name) >= 0}


@functools.cache
def _filter() -> bytes:
    assert ARCHITECTURE
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, ARCHITECTURE.audit_number)]
    program += (_RETURN, 0, 0, _NOT_IMPLEMENTED), (_LOAD, 0, 0, 0)
    program += (_IF_AT_LEAST, 0, 1, _FIRST_UNKNOWN), (_RETURN, 0, 0, _NOT_IMPLEMENTED)
    for numbers, answer in ((_UNKNOWN, _NOT_IMPLEMENTED), (by_number(), _NOTIFY)):
        for number in numbers:
            program += (_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, answer)
    program.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in program)


def install_filter() -> int:
    """Have these calls wait for an answer, here and in all children. Returns the listener."""
    assert ARCHITECTURE
    forbid_new_privileges()
    code = ctypes.create_string_buffer(_filter())
    program = struct.pack("HP", len(_filter()) // 8, ctypes.addressof(code))
    try:  # From Linux 5.19, a signal need not interrupt a call that the listener has taken up.
        return syscall(ARCHITECTURE.seccomp, _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, program)
    except OSError:
        return syscall(ARCHITECTURE.seccomp, _SET_FILTER, _NEW_LISTENER, program)


def stat_as(call: str, path: str, arguments: Sequence[int]) -> tuple[int, bytes]:
    """Make a call of the stat family on another path. Returns its buffer's address and content."""
    assert ARCHITECTURE
    name = os.fsencode(path)
    if call == "statx":
        result = ctypes.create_string_buffer(256)
        syscall(_number(call), AT_FDCWD, name, 0, arguments[3], result)
        return arguments[4], result.raw
    result = ctypes.create_string_buffer(ARCHITECTURE.stat_size)
    syscall(_number("newfstatat"), AT_FDCWD, name, result, 0)
    return arguments[2 if call == "newfstatat" else 1], result.raw
