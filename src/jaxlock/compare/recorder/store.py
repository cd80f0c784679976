"""The recording of one process: a file of arrays, and an index from keys to places in that file.

Both are only appended to, so a recording is usable however its process ended.
"""

from __future__ import annotations

import json
import os
import struct
import threading
from typing import Any

import numpy as np

from .arrays import Numbers, jax

_ENTRY = struct.Struct("<qq")
_LENGTH = struct.Struct("<I")
#: In place of an offset, these mark a call that ran compiled, and the key at which a limit was hit.
LEFT_COMPILED, STOPPED = -1, -2


class Writer:
    def __init__(self, folder: str) -> None:
        self._arrays = open(os.path.join(folder, "arrays"), "ab")  # noqa: SIM115
        self._index = open(os.path.join(folder, "index"), "ab", buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        self.size = 0

    def add_array(self, numbers: Numbers) -> int:
        """Write an array, and return its offset."""
        data = numbers.data
        header = json.dumps([data.dtype.name, data.shape, numbers.batches]).encode()
        with self._lock:
            offset = self.size
            self._arrays.write(_LENGTH.pack(len(header)) + header)
            self._arrays.write(np.ravel(data).view("u1"))
            self._arrays.flush()
            self.size += _LENGTH.size + len(header) + data.nbytes
        return offset

    def add_key(self, key: int, offset: int) -> None:
        self._index.write(_ENTRY.pack(key, offset))


class Reader:
    def __init__(self, folder: str) -> None:
        """A folder that does not exist is an empty recording."""
        entries: Any = np.empty((0, 2), "<i8")
        if os.path.exists(index := os.path.join(folder, "index")):
            entries = np.fromfile(index, "<i8").reshape(-1, 2)
            self._arrays = open(os.path.join(folder, "arrays"), "rb")  # noqa: SIM115
        order = entries[:, 0].argsort()
        self._keys, self._offsets = entries[order, 0], entries[order, 1]
        self._lock = threading.Lock()

    def offset(self, key: int) -> int | None:
        place = self._keys.searchsorted(key)
        is_there = place < self._keys.size and self._keys[place] == key
        return int(self._offsets[place]) if is_there else None

    def array(self, offset: int) -> Numbers | None:
        """Return an array, or None if this release does not have its type."""
        with self._lock:
            self._arrays.seek(offset)
            (length,) = _LENGTH.unpack(self._arrays.read(_LENGTH.size))
            name, shape, batches = json.loads(self._arrays.read(length))
            try:
                data = np.empty(shape, name if name == "bool" else getattr(jax.numpy, name, name))
            except TypeError:
                return None
            self._arrays.readinto(data.reshape(-1).view("u1"))
        return Numbers(data, batches)
