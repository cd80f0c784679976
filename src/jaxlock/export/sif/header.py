"""The head of a SIF file that holds one SquashFS file system, with no time and no random id."""

import struct

#: Where the file system starts.
DATA_OFFSET = 32_768
_DESCRIPTORS_OFFSET, _DESCRIPTORS = 4_096, 48
_GLOBAL = struct.Struct("<32s10s3s3s16s8q")
_DESCRIPTOR = struct.Struct("<i?3I7q128s384s")
_PARTITION, _FIRST_GROUP, _SQUASHFS, _PRIMARY_SYSTEM = 0x4004, 0xF0000001, 1, 2
_AMD64 = b"02"


def packed(size: int, identity: bytes) -> bytes:
    """Return all that comes before a file system of this size. `identity` has 16 bytes."""
    start = b"#!/usr/bin/env run-singularity\n", b"SIF_MAGIC", b"01", _AMD64, identity
    times = 0, 0  # created and modified
    table = _DESCRIPTORS - 1, _DESCRIPTORS, _DESCRIPTORS_OFFSET, _DESCRIPTORS * _DESCRIPTOR.size
    head = _GLOBAL.pack(*start, *times, *table, DATA_OFFSET, size)
    which = _PARTITION, True, 1, _FIRST_GROUP, 0  # its kind, in use, its id, group and link
    place, owner = (DATA_OFFSET, size, size), (0, 0)
    kind = struct.pack("<ii3s", _SQUASHFS, _PRIMARY_SYSTEM, _AMD64)
    descriptor = _DESCRIPTOR.pack(*which, *place, *times, *owner, b"", kind)
    return (head.ljust(_DESCRIPTORS_OFFSET, b"\0") + descriptor).ljust(DATA_OFFSET, b"\0")
