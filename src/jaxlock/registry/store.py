"""The cache of downloaded files. A file is there only after its hash was checked."""

from collections.abc import Iterable
from pathlib import Path

from jaxlock._util import cache, files, places
from jaxlock.errors import JaxlockError
from jaxlock.record import Package


def path(package: Package) -> Path:
    return cache.cache_dir() / places.CACHED_DOWNLOADS / package.sha256[:32] / package.filename


def fetched_at(package: Package) -> float:
    return path(package).stat().st_mtime if path(package).exists() else 0


def discard_damaged(packages: Iterable[Package]) -> None:
    for package in packages:
        if path(package).exists() and files.sha256(path(package)) != package.sha256:
            path(package).unlink(missing_ok=True)


def wrong_hash(package: Package, where: object, found: str) -> JaxlockError:
    return JaxlockError(
        f"refused {package.filename} from {where}: its SHA-256 is {found}, "
        f"and the lock has {package.sha256}",
        "That copy is damaged or was replaced. Use another index, channel or bundle.",
    )
