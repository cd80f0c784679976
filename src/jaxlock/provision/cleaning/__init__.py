"""Measures and cleans the cache. It touches only what `ownership` shows that jaxlock created."""

import contextlib
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from jaxlock._util import cache, locks, places
from jaxlock._util.usage import RUNNING
from jaxlock.environment import distributions
from jaxlock.install import cache_users
from jaxlock.provision.cleaning.ownership import (
    PARTS,
    RECEIPT,
    UNPACKED_WHEEL,
    WHEEL_STAMP,
    entries,
)
from jaxlock.record import normalise

#: `prune` takes an environment of `jaxlock run` that has not been used for so long.
IDLE_DAYS = 30


@dataclass(frozen=True)
class Part:
    """`cache --json` prints these fields."""

    name: str
    holds: str
    bytes: int
    """A file that an earlier part links to is counted there."""


@dataclass(frozen=True)
class Cleaned:
    freed: int
    """Bytes. A file that an environment still links to frees none."""
    in_use: list[str]
    """The environments that stay, since a command is running in them."""


def _files(paths: Iterable[Path]) -> Iterator[os.stat_result]:
    for path in paths:
        below = (os.path.join(top, name) for top, _, names in os.walk(path) for name in names)
        for file in below if path.is_dir() and not path.is_symlink() else [str(path)]:
            with contextlib.suppress(OSError):  # another run has removed it
                yield os.lstat(file)


def parts() -> list[Part]:
    seen: set[int] = set()
    found = []
    for name, part in PARTS.items():
        sizes = {file.st_ino: file.st_size for file in _files(entries(name))}
        found.append(Part(name, part.holds, sum(sizes[inode] for inode in sizes.keys() - seen)))
        seen.update(sizes)
    return found


def environments() -> list[str]:
    return [path.name for path in entries(places.CACHED_ENVIRONMENTS)]


def clean() -> Cleaned:
    """Delete everything. Installed environments keep working, since they have their own files."""
    with cache.alone() as trash:
        in_use = _discard_environments(trash, idle_days=0)
        others = (name for name in PARTS if name != places.CACHED_ENVIRONMENTS)
        _discard((path for name in others for path in entries(name)), trash)
        return Cleaned(_freed(trash), in_use)


def prune() -> Cleaned:
    """Delete idle environments of `jaxlock run`, and then the packages that nothing uses."""
    with cache.alone() as trash:
        in_use = _discard_environments(trash, IDLE_DAYS)
        _discard(entries(places.CACHED_PYTHONS), trash)
        freed = _freed(trash)
    with cache.alone() as trash:
        used, downloads = cache_users.used(), entries(places.CACHED_DOWNLOADS)
        unused = [*_unused_conda_packages(used.conda, downloads)]
        unused += _unused_wheels(used.wheels, downloads)
        _discard([*unused, *used.stale_notes], trash)
        return Cleaned(freed + _freed(trash), in_use)


def _discard(paths: Iterable[Path], trash: Path) -> None:
    """Move each path to the trash by one rename, so that a kill leaves no partial entry."""
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            path.rename(trash / os.urandom(8).hex())


def _freed(trash: Path) -> int:
    links: dict[int, list[os.stat_result]] = {}
    for file in _files([trash]):
        links.setdefault(file.st_ino, []).append(file)
    return sum(same[0].st_size for same in links.values() if same[0].st_nlink <= len(same))


def _discard_environments(trash: Path, idle_days: int) -> list[str]:
    """Discard the idle environments, and return the names of those that are in use."""
    in_use, project = [], places.PROJECT_ENVIRONMENTS
    below = ("", f"{project}/*/", f"{project}/{places.GENERATIONS}/*/")
    for path in entries(places.CACHED_ENVIRONMENTS):
        markers = {x.resolve() for place in below for x in path.glob(place + RUNNING)}
        last_used = max(each.stat().st_mtime for each in markers or [path])
        if idle_days and time.time() - last_used < idle_days * 86400:
            continue
        try:
            with locks.all_taken(markers):
                _discard([path], trash)
        except (BlockingIOError, PermissionError):
            in_use.append(path.name)
    return in_use


def _is_linked(folder: Path) -> bool:
    return any(file.st_nlink > 1 for file in _files([folder]))


def _unused_conda_packages(used: set[str], downloads: list[Path]) -> Iterator[Path]:
    """Yield the unpacked conda packages that nothing uses, and their downloads.

    An environment that was moved, or that an earlier release installed, is not registered in the
    cache. Only its hard links show what it uses.
    """
    unpacked = entries(places.CONDA_CACHE)
    kept = used | {path.name for path in unpacked if path.is_dir() and _is_linked(path)}
    yield from (x for x in unpacked if x.name.removesuffix(".lock") not in kept)
    for folder in downloads:
        stems = (x.name.removesuffix(".conda").removesuffix(".tar.bz2") for x in folder.glob("*"))
        if not any(stem in kept or stem.endswith(".whl") for stem in stems):
            yield folder


def _unused_wheels(used: set[str], downloads: list[Path]) -> Iterator[Path]:
    """Yield the unused unpacked wheels, with their stamps, receipts, bytecode and downloads."""
    kept = {*used}
    for folder in entries(places.UV_CACHE, UNPACKED_WHEEL):
        releases = {f"{dist.name} {dist.version}" for dist in distributions(folder)}
        if releases & used or _is_linked(folder):
            kept |= releases
        else:
            yield folder
    stamps = [x for x in entries(places.UV_CACHE, WHEEL_STAMP) if x.read_text() not in ("", *kept)]
    yield from stamps
    hashes = {stamp.name for stamp in stamps}
    yield from (x for x in entries(places.UV_CACHE, RECEIPT) if x.stem in hashes)
    yield from (x for x in entries(places.CACHED_BYTECODE) if x.name.rsplit(" ", 2)[0] not in kept)
    for folder in downloads:
        for name, version, *_ in (x.name.split("-") for x in folder.glob("*.whl")):
            if f"{normalise(name)} {version}" not in kept:
                yield folder
