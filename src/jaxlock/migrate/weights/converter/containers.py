"""Finds the pickles in a file, which may be compressed, or be NumPy's .npy or .npz."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

ZIP, NPY = b"PK\x03\x04", b"\x93NUMPY"
_LONGEST_HEADER = 2**20


class _Inflated(io.RawIOBase):
    """A bare zlib stream, which is what joblib writes by default."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._zlib = file, zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._zlib.eof:
            packed = self._zlib.unconsumed_tail or self._file.read(2**16)
            data = self._zlib.decompress(packed, len(buffer))
            if data or not packed:
                buffer[: len(data)] = data
                return len(data)
        return 0


def _zlib(file: IO[bytes], mode: str) -> Any:
    """joblib, the one reader of bare zlib, reads gzip too."""
    return io.BufferedReader(_Inflated(file)) if mode == "rb" else gzip.open(file, mode)


_COMPRESSIONS: dict[tuple[bytes, ...], Callable[[IO[bytes], str], Any]] = {
    (b"\x1f\x8b",): gzip.open,
    (b"BZh",): bz2.open,
    (b"\xfd7zXZ",): lzma.open,
    (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"): _zlib,
}


def compression(start: bytes) -> Callable[[IO[bytes], str], Any] | None:
    """Return the function that opens a file which starts with these bytes, if it is compressed."""
    return next((each for magic, each in _COMPRESSIONS.items() if start.startswith(magic)), None)


def peek(stream: Any) -> bytes:
    return bytes(stream.peek(8)[:8])


def streams(file: IO[bytes]) -> Iterator[tuple[str, Any]]:
    """Yield the name and content of each member of a .npz, or else the file's own content."""
    start = peek(file)
    if start.startswith(ZIP):
        with zipfile.ZipFile(file) as archive:
            for name in archive.namelist():
                with archive.open(name) as member:
                    yield name, member
    else:
        opener = compression(start)
        yield "", opener(file, "rb") if opener else file


def npy_header(stream: Any) -> bytes:
    """Read the header of a .npy file. It is empty if the stream is not one."""
    if not peek(stream).startswith(NPY):
        return b""
    start = stream.read(8)
    length = stream.read(2 if start[6:7] == b"\x01" else 4)
    size = min(int.from_bytes(length, "little"), _LONGEST_HEADER)
    return bytes(start + length + stream.read(size))


def has_objects(header: bytes) -> bool:
    """Whether a pickle follows this header, in place of plain numbers."""
    return b"'|O'" in header
