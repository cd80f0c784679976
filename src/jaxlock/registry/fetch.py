"""Finds each locked file by name and hash, and keeps checked downloads in the cache."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from jaxlock._util import files
from jaxlock._util.console import Progress
from jaxlock.errors import JaxlockError
from jaxlock.patches import diff
from jaxlock.patches import wheel as patched_wheel
from jaxlock.record import CondaPackage, Package, Wheel
from jaxlock.registry import index, refusal, store
from jaxlock.registry.http import WORKERS, Client, Forbidden, Missing, Unreachable
from jaxlock.registry.places import package_of
from jaxlock.registry.sources import Sources

T = TypeVar("T")
R = TypeVar("R")
Reasons = dict[Wheel, str]
"""The wheels that an index forbids, each with what it says of that."""


def in_parallel(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    pool = ThreadPoolExecutor(WORKERS)
    try:
        return list(pool.map(function, items))
    except Exception:
        pool.shutdown(cancel_futures=True)  # the downloads that have begun are finished and kept
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C waits for none that has stalled


def gone(packages: Sequence[Package], places: Sequence[str]) -> JaxlockError:
    where = ", ".join(places) or "every source (no index is configured)"
    return JaxlockError(
        f"these locked files are gone from {where}:\n"
        + "\n".join(f"  {package.filename}" for package in packages),
        "Install from a bundle (--from), another index (--index-url) or channel (--channel).",
    )


def not_listed(wheels: Sequence[Wheel], places: Sequence[str]) -> JaxlockError:
    """Return the error for locked packages of which the index has no release at all."""
    return JaxlockError(
        f"these locked packages are missing from the index ({', '.join(places)}):\n"
        + "\n".join(f"  {wheel.filename}" for wheel in wheels),
        "If it has an allow-list, ask for them to be added. "
        "Or use another index (--index-url), or install from a bundle (--from).",
    )


def locate(packages: Sequence[Package], sources: Sources) -> dict[str, str]:
    """Return the URL of each file, by SHA-256. The URLs may hold credentials."""
    found, forbidden = search(packages, sources)
    require_none_refused(forbidden, sources)
    return found


def search(packages: Sequence[Package], sources: Sources) -> tuple[dict[str, str], Reasons]:
    """Return the URLs by SHA-256, and the wheels that an index forbids and no other has.

    A wheel that is missing for any other reason is an error.
    """
    found = {
        p.sha256: f"{sources.channel_address()}/{p.subdir}/{p.filename}"
        for p in packages
        if isinstance(p, CondaPackage)
    }
    wheels = list(dict.fromkeys(p for p in packages if isinstance(p, Wheel)))
    if not wheels:
        return found, {}
    indexes = sources.index_addresses()
    places = [*indexes, *sources.find_links]
    failures: dict[str, Unreachable] = {}
    forbidden: Reasons = {}
    has_releases: set[str] = set()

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
                except Forbidden as error:  # another place may have it
                    forbidden.setdefault(wheel, error.reason)
                    continue
                except Unreachable as error:
                    failures[place if error.__cause__ else f"{place} {wheel.name}"] = error
                    continue
                if any(package_of(link.filename) == wheel.name for link in listed):
                    has_releases.add(wheel.name)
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
        if indexes and not any(wheel.name in has_releases for wheel in lost):
            raise not_listed(lost, places)
        raise gone(lost, places)
    return found, {wheel: forbidden[wheel] for wheel in missing}


def request_each(
    request: Callable[[Client, Package], None], packages: Sequence[Package], sources: Sources
) -> tuple[list[Package], Reasons]:
    """Make the request for every file. Returns those that are missing, and forbidden wheels."""
    registries = [*filter(None, sources.indexes), *sources.find_links]
    forbidden: Reasons = {}
    with (
        contextlib.closing(Client(sources.for_wheels, registries)) as for_wheels,
        contextlib.closing(Client(sources.for_conda)) as for_conda,
    ):

        def missing(package: Package) -> Package | None:
            try:
                request(for_wheels if isinstance(package, Wheel) else for_conda, package)
            except Missing:
                return package
            except Forbidden as error:
                if not isinstance(package, Wheel):
                    raise
                forbidden[package] = error.reason
            return None

        return list(filter(None, in_parallel(missing, packages))), forbidden


def require_none_refused(forbidden: Reasons, sources: Sources) -> None:
    if forbidden:
        reason = max(forbidden.values(), key=len)
        raise refusal.error((wheel.filename for wheel in forbidden), sources, reason)


def fetch(packages: Sequence[Package], sources: Sources, label: str | None = "downloading") -> None:
    """Put these files into the store, unless they are there. With no label, it shows nothing."""
    wanted = list({p.sha256: p for p in packages if not store.path(p).exists()}.values())
    if patched := [p for p in wanted if isinstance(p, Wheel) and p.patched_from]:
        store.discard_damaged(originals := [wheel.original for wheel in patched])
        fetch([*(p for p in wanted if p not in patched), *originals], sources, label)
        for wheel in patched:
            _build(wheel)
        return
    with Progress(label, sum(package.size for package in wanted)) as progress:
        addresses = locate(wanted, sources)

        def download(client: Client, package: Package) -> None:
            address = addresses[package.sha256]
            client.download(address, package, store.path(package), progress.advance)

        largest_first = sorted(wanted, key=lambda package: -package.size)
        missing, forbidden = request_each(download, largest_first, sources)
    if missing:
        raise gone(missing, [addresses[missing[0].sha256].rpartition("/")[0]])
    require_none_refused(forbidden, sources)


def _build(wheel: Wheel) -> None:
    """Build a patched wheel into the store, from its original there."""
    assert wheel.patched_from
    tip = "In its project, run `jaxlock init` with this jaxlock after any edit to the patch."
    with files.staged(store.path(wheel)) as made:
        try:
            original = store.path(wheel.original)
            patched_wheel.build(original, wheel.patched_from.diff, wheel.version, made)
        except diff.DiffError as error:
            raise JaxlockError(f"cannot build {wheel.filename}: {error}", tip) from None
        if (found := files.sha256(made)) != wheel.sha256:
            message = f"its patch gives the SHA-256 {found}, and the lock has {wheel.sha256}"
            raise JaxlockError(f"refused {wheel.filename}: {message}", tip)
