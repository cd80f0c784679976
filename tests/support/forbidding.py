"""Starts a program with some features of the kernel forbidden, as a container's filter does.

python forbidding.py namespaces,landlock PROGRAM...
"""

import ctypes
import errno
import os
import platform
import struct
import sys

ON_ARM = platform.machine() == "aarch64"
#: The system calls of each feature, and the error that they give.
FEATURES = {
    "namespaces": ((97, 268, 40) if ON_ARM else (272, 308, 165), errno.EPERM),
    "landlock": ((444, 445, 446), errno.ENOSYS),
    "seccomp": ((277,) if ON_ARM else (317,), errno.EINVAL),
}


def wrapper(*features):
    return [sys.executable, __file__, ",".join(features)] if features else []


if __name__ == "__main__":
    program = [(0x20, 0, 0, 0)]
    for numbers, error in (FEATURES[name] for name in sys.argv[1].split(",")):
        for number in numbers:
            program += (0x15, 0, 1, number), (0x06, 0, 0, 0x50000 | error)
    program.append((0x06, 0, 0, 0x7FFF0000))
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *x) for x in program))
    words, libc = [*map(ctypes.c_ulong, (1, 0, 0, 0))], ctypes.CDLL(None)
    assert libc.prctl(38, *words) == 0
    described = struct.pack("HP", len(program), ctypes.addressof(code))
    assert libc.prctl(22, ctypes.c_ulong(2), described) == 0
    os.execvp(sys.argv[2], sys.argv[2:])
