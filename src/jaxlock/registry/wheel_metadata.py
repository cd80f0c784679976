"""Reads a wheel's METADATA, with as little of the wheel downloaded as its server allows."""

import contextlib
import io
import re
import zipfile
from pathlib import Path
from typing import IO, cast
from urllib.parse import urlsplit

from jaxlock.registry.http import Client, Forbidden, Missing
from jaxlock.registry.index import Link

_PIECE = 2**16


def fetch(client: Client, wheel: Link) -> bytes:
    if wheel.has_metadata:
        parts = urlsplit(wheel.address)
        beside = parts._replace(path=parts.path + ".metadata").geturl()
        # A signed URL may be valid for the wheel alone, and a proxy may answer with a page.
        with contextlib.suppress(Missing, Forbidden), client.request("GET", beside) as response:
            if re.search(rb"(?m)^Metadata-Version:", response.content[:_PIECE]):
                return response.content
    return inside(cast(IO[bytes], _RemoteFile(client, wheel.address)))


def inside(wheel: Path | IO[bytes]) -> bytes:
    """Return a wheel's METADATA, or nothing if it is damaged, which the resolver will report."""
    with contextlib.suppress(zipfile.BadZipFile, ValueError), zipfile.ZipFile(wheel) as archive:
        names = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        return archive.read(min(names, key=len))
    return b""


class _RemoteFile(io.RawIOBase):
    """A file that is read by ranges, its end first. A server that ignores them sends it whole."""

    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address, self._position = client, address, 0
        self._get(f"-{_PIECE}")

    def _get(self, span: str) -> None:
        headers = {"Range": f"bytes={span}", "Accept-Encoding": "identity"}
        with self._client.request("GET", self._address, **headers) as response:
            self._data = response.content
            given = re.match(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
        self._start, self._size = map(int, given.groups()) if given else (0, len(self._data))

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        end = self._size if size is None or size < 0 else min(start + size, self._size)
        if start < end and not self._start <= start < end <= self._start + len(self._data):
            self._get(f"{start}-{min(max(end, start + _PIECE), self._size) - 1}")
        self._position = max(start, end)
        return self._data[start - self._start : end - self._start]
