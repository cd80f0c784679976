"""Checks that the registries still serve the files of a lock."""

from collections.abc import Sequence

from jaxlock.record import Package
from jaxlock.registry import fetch
from jaxlock.registry.http import Client, Missing
from jaxlock.registry.sources import Sources


def require_served(packages: Sequence[Package], sources: Sources) -> None:
    """Raise an error that names the files which are gone or else refused. Downloads none."""
    addresses, unlisted = fetch.search(packages, sources)

    def ask(client: Client, package: Package) -> None:
        if client.size(addresses[package.sha256]) != package.size:
            raise Missing(f"{package.filename} has another size")

    listed = [package for package in packages if package.sha256 in addresses]
    lost, forbidden = fetch.request_each(ask, listed, sources)
    if lost:
        raise fetch.gone(lost, ["the index or channel"])
    fetch.require_none_refused(unlisted | forbidden, sources)
