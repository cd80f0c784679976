"""Gets what each locked package installs, from an archive that has the lock's SHA-256."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jaxlock._util import files, process
from jaxlock.environment.integrity import archives
from jaxlock.environment.integrity.archives import Contents
from jaxlock.environment.integrity.layout import Layout
from jaxlock.errors import JaxlockError
from jaxlock.install import shared_cache
from jaxlock.install.origin import Origin
from jaxlock.record import CondaPackage, Package, Wheel
from jaxlock.registry import store


def read(packages: Iterable[Package], origin: Origin, layout: Layout) -> dict[Package, Contents]:
    """Return the contents of those whose archive is in the bundle or the cache, and is right."""

    def read_one(package: Package) -> Contents | None:
        archive = _archive(package, origin)
        if not archive.is_file() or files.sha256(archive) != package.sha256:
            return None
        if isinstance(package, CondaPackage):
            return archives.read_conda_package(archive, layout)
        return archives.read_wheel(archive, package.name, layout)

    wanted = [each for each in packages if isinstance(each, CondaPackage) or not each.is_source]
    wanted.sort(key=lambda each: -each.size)
    shared_cache.borrow_downloads(wanted)
    with ThreadPoolExecutor(process.cores()) as pool:
        found = zip(wanted, pool.map(read_one, wanted), strict=True)
        return {package: contents for package, contents in found if contents is not None}


def _archive(package: Package, origin: Origin) -> Path:
    if not origin.bundle:
        return store.path(package)
    from jaxlock.registry import bundle

    return origin.bundle / bundle.member(package)


def download(packages: Sequence[Package], origin: Origin) -> dict[Package, str]:
    """Download these archives, and return the reason for each that could not be downloaded."""
    from jaxlock.registry.http import Unreachable

    failures: dict[Package, str] = {}

    def attempt(batch: Sequence[Package], label: str) -> None:
        try:
            origin.files(batch, label)
        except JaxlockError as error:
            is_offline = isinstance(error, Unreachable) and error.__cause__
            if is_offline or len(batch) == 1:
                failures.update(dict.fromkeys(batch, " ".join(str(error).split())))
            else:  # one refusal must not keep the others from being checked
                attempt(batch[: len(batch) // 2], label)
                attempt(batch[len(batch) // 2 :], label)

    store.discard_damaged(packages)
    for kind, label in ((CondaPackage, "conda packages"), (Wheel, "wheels")):
        if batch := [package for package in packages if isinstance(package, kind)]:
            attempt(batch, label)
    return failures
