"""Takes packages from a read-only cache that someone else has filled.

uv must be able to write to its cache, so the wheels of an install are copied into the user's.
"""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path

from jaxlock._util import cache, files, places
from jaxlock.record import Package, Wheel
from jaxlock.registry import store

#: What uv keeps of a release: its index's page, and pointers to the unpacked files.
_UV_ENTRIES = ("simple-v*/{0}.rkyv", "wheels-v*/{0}/{1}-*", "sdists-v*/{0}/{1}")
_UV_INDEXES = ("pypi/", "index/*/")


def borrow_downloads(packages: Iterable[Package]) -> None:
    if shared := cache.shared_cache():
        for own in map(store.path, packages):
            _link(shared / own.relative_to(cache.cache_dir()), own)


def copy_unpacked(wheel: Wheel, stamp: Path) -> None:
    """Copy uv's entries for a wheel, and last the stamp that says that it is cached."""
    if not (shared := cache.shared_cache()):
        return
    theirs, own = shared / places.UV_CACHE, cache.cache_dir() / places.UV_CACHE
    patterns = [x.format(y + wheel.name, wheel.version) for x in _UV_ENTRIES for y in _UV_INDEXES]
    with contextlib.suppress(OSError):  # then uv downloads it
        for pattern in (*patterns, stamp.relative_to(own).as_posix()):
            for entry in theirs.glob(pattern):
                _copy_entry(entry, theirs, own)


def _copy_entry(entry: Path, theirs: Path, own: Path) -> None:
    copy = own / entry.relative_to(theirs)
    if entry.is_symlink():  # to an unpacked wheel
        unpacked = own.joinpath(*entry.resolve().parts[-2:])
        _copy(entry.resolve(), unpacked)
        _link(unpacked, copy)
    elif entry.is_dir():
        for each in entry.iterdir():
            _copy_entry(each, theirs, own)
    else:
        _copy(entry, copy)


def _copy(source: Path, copy: Path) -> None:
    """Copy a file or a folder in one step, as the user's own to write."""
    if copy.exists():
        return
    with files.staged(copy) as temporary:
        below = (Path(top, name) for top, _, names in os.walk(source) for name in names)
        for path in below if source.is_dir() else [source]:
            target = temporary / path.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
            target.chmod(stat.S_IMODE(path.stat().st_mode) | stat.S_IWUSR)


def _link(target: Path, link: Path) -> None:
    with contextlib.suppress(OSError):
        if target.exists() and not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)  # its target has gone
            link.symlink_to(target)
