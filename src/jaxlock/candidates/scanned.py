"""Scans a release once, and caches the result until the scanner or its index changes."""

import contextlib
import dataclasses
import functools
import hashlib
import json
from pathlib import Path

from jaxlock import api
from jaxlock._util import cache, files, places
from jaxlock.candidates import faults
from jaxlock.candidates.faults import Fault
from jaxlock.catalog import DATA
from jaxlock.record import Wheel
from jaxlock.registry import store
from jaxlock.registry.fetch import fetch
from jaxlock.registry.sources import Sources


def faults_of(archive: Wheel, sources: Sources) -> list[Fault]:
    key = hashlib.sha256(f"{archive.sha256} {_scanner()}".encode()).hexdigest()
    kept = cache.cache_dir() / places.CACHED_METADATA / f"{key}.json"
    with contextlib.suppress(OSError, ValueError, TypeError):
        return [Fault(*fields) for fields in json.loads(kept.read_bytes())]
    fetch([archive], sources, None)
    package = f"{archive.name} {archive.version}"
    found = faults.faults_in_archive(store.path(archive), archive.filename, package)
    files.write_text(kept, json.dumps([*map(dataclasses.astuple, found)]))
    return found


@functools.cache
def _scanner() -> str:
    """Return a digest of all that decides the result, apart from the release."""
    parts = [*Path(api.__file__).parent.glob("*.py"), Path(faults.__file__)]
    parts += DATA.glob("measured/api/jax.txt")
    return " ".join(map(files.sha256, sorted(parts)))
