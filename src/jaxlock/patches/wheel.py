"""Builds a patched wheel, with the same bytes on every machine. None of its code is run.

Its files are not compressed, since two versions of zlib give different bytes. They are sorted, have
no time, and have one of two modes.
"""

import contextlib
import csv
import hashlib
import io
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from jaxlock._util import files
from jaxlock._util.console import printable
from jaxlock.patches import diff
from jaxlock.patches.diff import DiffError

#: The path of a file that a patch adds. It cannot leave the wheel, nor enter its metadata.
_NEW_PATH = re.compile(r"(?!(?i:[^/]*\.(?:dist-info|data)/))(\w[\w.-]*/)*\w[\w.-]*", re.ASCII)
_LISTS_FILES = re.compile(r"[^/]+\.dist-info/RECORD(\.jws|\.p7s)?")
_TYPE_AND_MODE = 2**16


class Contents:
    """The files of a wheel, with a patch applied. Raises DiffError if it cannot be."""

    def __init__(self, archive: zipfile.ZipFile, patch: str = "") -> None:
        self._archive = archive
        # `filename` depends on the operating system, and `orig_filename` does not.
        self._members = {x.orig_filename: x for x in archive.infolist() if not x.is_dir()}
        found = [x for x in self._members if re.fullmatch(r"[^/]+\.dist-info/METADATA", x)]
        if len(found) != 1 or any(map(_leaves_the_wheel, self._members)):
            raise zipfile.BadZipFile("it lacks its metadata, or has a path that leads out of it")
        self.metadata = found[0]
        self.changed: dict[str, bytes] = {}
        for change in diff.parse(patch):
            self._require_allowed(change)
            old = b"" if change.is_new else self.read(change.path)
            self.changed[change.path] = diff.apply(change, old)

    def _require_allowed(self, change: diff.FileDiff) -> None:
        path, shown = change.path, printable(change.path)
        if not change.is_new:
            if path not in self._members or _LISTS_FILES.fullmatch(path):
                raise DiffError(f"the wheel has no file {shown} that can be patched")
        elif not _NEW_PATH.fullmatch(path):
            raise DiffError(f"{shown} is not a plain path inside the wheel")
        else:
            own, others = f"{path.lower()}/", (f"{each.lower()}/" for each in self.paths)
            if any(own.startswith(other) or other.startswith(own) for other in others):
                raise DiffError(f"the wheel has {shown} already")

    @property
    def paths(self) -> list[str]:
        return sorted(x for x in {*self._members, *self.changed} if not _LISTS_FILES.fullmatch(x))

    def original(self, path: str) -> bytes | None:
        return self._archive.read(self._members[path]) if path in self._members else None

    def read(self, path: str) -> bytes:
        return self.changed[path] if path in self.changed else self.original(path) or b""

    def is_executable(self, path: str) -> bool:
        member = self._members.get(path)
        return bool(member and member.external_attr // _TYPE_AND_MODE & stat.S_IXUSR)


def _leaves_the_wheel(path: str) -> bool:
    return bool(re.search(r"^/|^\w:|[\\\0]", path)) or ".." in path.split("/")


@contextlib.contextmanager
def opened(original: Path, patch: str = "") -> Iterator[Contents]:
    try:
        with zipfile.ZipFile(original) as archive:
            yield Contents(archive, patch)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise DiffError(f"{original.name} is not a sound wheel: {error}") from None


def build(original: Path, patch: str, version: str, target: Path) -> None:
    """Write the patched wheel, with this version. Raises DiffError if the patch does not fit."""
    with opened(original, patch) as contents, zipfile.ZipFile(target, "w") as archive:
        old_stem = contents.metadata.removesuffix(".dist-info/METADATA")
        stem = f"{old_stem.rpartition('-')[0]}-{version}"
        record, listed = f"{stem}.dist-info/RECORD", io.StringIO()
        rows = csv.writer(listed, lineterminator="\n")
        for path in sorted(contents.paths, key=lambda x: x.startswith(f"{old_stem}.dist-info/")):
            content, (top, slash, rest) = contents.read(path), path.partition("/")
            if path == contents.metadata:
                content = _with_version(content, version)
            is_versioned = top.endswith((".dist-info", ".data")) and "-" in top and slash
            name = f"{stem}.{top.rpartition('.')[2]}/{rest}" if is_versioned else path
            archive.writestr(_member(name, contents.is_executable(path)), content)
            digest = files.as_in_record(hashlib.sha256(content).hexdigest())
            rows.writerow([name, digest, len(content)])
        rows.writerow([record, "", ""])
        archive.writestr(_member(record, False), listed.getvalue())


def _with_version(metadata: bytes, version: str) -> bytes:
    return re.sub(rb"(?mi)^Version:[^\r\n]*", f"Version: {version}".encode(), metadata, count=1)


def _member(name: str, is_executable: bool) -> zipfile.ZipInfo:
    member, mode = zipfile.ZipInfo(name), 0o755 if is_executable else 0o644
    member.create_system, member.external_attr = 3, (stat.S_IFREG | mode) * _TYPE_AND_MODE
    return member
