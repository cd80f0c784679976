"""Provides pytest, which no lock has. One locked, pure-Python copy serves every line."""

import zipfile
from pathlib import Path

from jaxlock._util import cache, files, locks, places
from jaxlock.install.origin import Origin
from jaxlock.record import Record

#: Where an environment made from a bundle, and so an image, keeps its own copy.
IN_ENVIRONMENT = Path("share", "jaxlock", "pytest")


def cached(record: Record, origin: Origin) -> Path:
    folder = cache.cache_dir() / places.CACHED_PYTEST / record.digest.removeprefix("sha256:")[:16]
    if not folder.is_dir():
        with locks.file_lock(folder.with_suffix(".lock"), "the pytest cache"):
            unpack(record, origin, folder)
    return folder


def unpack(record: Record, origin: Origin, folder: Path) -> None:
    if folder.is_dir():
        return
    paths = origin.files(record.first.wheels, "pytest")
    with files.staged(folder) as temporary:
        for path in paths:
            with zipfile.ZipFile(path) as wheel:
                wheel.extractall(temporary)
