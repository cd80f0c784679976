"""Finds each locked file by name and hash, and keeps checked downloads in the cache."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from jaxlock import store
from jaxlock.console import Progress
from jaxlock.errors import JaxlockError
from jaxlock.record import CondaPackage, Package, Wheel
from jaxlock.registry import index, refusal
from jaxlock.registry.http import WORKERS, Client, Forbidden, Missing, Unreachable
from jaxlock.registry.sources import Sources

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    pool = ThreadPoolExecutor(WORKERS)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def gone(packages: Sequence[Package], places: Sequence[str]) -> JaxlockError:
    return JaxlockError(
        f"gone from {', '.join(places) or 'every source (no index is configured)'}:\n"
        + "\n".join(f"  {package.filename}" for package in packages),
        "A bundle (--from), another index (--index-url) or channel (--channel) can supply it.",
    )


def locate(packages: Sequence[Package], sources: Sources) -> dict[str, str]:
    """The address of each file, by SHA-256. Addresses may hold credentials."""
    found, refused = _search(packages, sources)
    if refused:
        raise refusal.error((wheel.filename for wheel in refused), sources)
    return found


def _search(packages: Sequence[Package], sources: Sources) -> tuple[dict[str, str], list[Wheel]]:
    """Return the addresses by SHA-256, and the wheels that an index forbids and no other has.

    A wheel that is missing for any other reason is an error.
    """
    found = {
        p.sha256: f"{sources.channel_address()}/{p.subdir}/{p.filename}"
        for p in packages
        if isinstance(p, CondaPackage)
    }
    wheels = list(dict.fromkeys(p for p in packages if isinstance(p, Wheel)))
    if not wheels:
        return found, []
    indexes = sources.index_addresses()
    places = [*indexes, *sources.find_links]
    failures: dict[str, Unreachable] = {}
    forbidden: set[Wheel] = set()

    with contextlib.closing(Client(sources.for_wheels, places)) as client:
        links = functools.cache(functools.partial(index.links, client))

        def find(wheel: Wheel) -> None:
            impostor = None
            for place in places:
                if place in failures:
                    continue
                try:
                    listed = links(
                        index.project_page(place, wheel.name) if place in indexes else place
                    )
                except Forbidden:  # another place may have it
                    forbidden.add(wheel)
                    continue
                except Unreachable as error:
                    failures[place if error.__cause__ else f"{place} {wheel.name}"] = error
                    continue
                for link in (link for link in listed if link.filename == wheel.filename):
                    if link.sha256 in (None, wheel.sha256):
                        found[wheel.sha256] = link.address
                        return
                    impostor = store.wrong_hash(wheel, place, link.sha256 or "")
            if impostor:
                raise impostor

        in_parallel(find, wheels)
    missing = [wheel for wheel in wheels if wheel.sha256 not in found]
    if missing and failures:
        raise next(iter(failures.values()))
    if lost := [wheel for wheel in missing if wheel not in forbidden]:
        raise gone(lost, places)
    return found, missing


def require_served(packages: Sequence[Package], sources: Sources) -> None:
    """Raise an error that names the files which are gone or else refused. Downloads none."""
    addresses, forbidden = _search(packages, sources)
    registries = [*filter(None, sources.indexes), *sources.find_links]
    lost = []
    with (
        contextlib.closing(Client(sources.for_wheels, registries)) as for_wheels,
        contextlib.closing(Client(sources.for_conda)) as for_conda,
    ):

        def ask(package: Package) -> None:
            client = for_wheels if isinstance(package, Wheel) else for_conda
            try:
                if client.size(addresses[package.sha256]) != package.size:
                    lost.append(package)
            except Missing:
                lost.append(package)
            except Forbidden:
                if not isinstance(package, Wheel):
                    raise
                forbidden.append(package)

        in_parallel(ask, [package for package in packages if package.sha256 in addresses])
    if lost:
        raise gone(lost, ["the registries"])
    if forbidden:
        raise refusal.error((wheel.filename for wheel in forbidden), sources)


def fetch(packages: Sequence[Package], sources: Sources, label: str | None = "downloading") -> None:
    """Put these files into the store, unless they are there. With no label, it shows nothing."""
    wanted = list({p.sha256: p for p in packages if not store.path(p).exists()}.values())
    addresses = locate(wanted, sources)
    registries = [*filter(None, sources.indexes), *sources.find_links]
    refused: list[str] = []
    with (
        Progress(label, sum(package.size for package in wanted)) as progress,
        contextlib.closing(Client(sources.for_wheels, registries)) as for_wheels,
        contextlib.closing(Client(sources.for_conda)) as for_conda,
    ):

        def download(package: Package) -> Package | None:
            client = for_wheels if isinstance(package, Wheel) else for_conda
            try:
                client.download(
                    addresses[package.sha256], package, store.path(package), progress.advance
                )
            except Missing:
                return package
            except Forbidden:
                if not isinstance(package, Wheel):
                    raise
                refused.append(package.filename)
            return None

        missing = list(filter(None, in_parallel(download, sorted(wanted, key=lambda p: -p.size))))
    if missing:
        raise gone(missing, [addresses[missing[0].sha256].rpartition("/")[0]])
    if refused:
        raise refusal.error(refused, sources)
