"""Finds a package's files in all the user's indexes, as the client that named them would."""

import contextlib
import functools
import re
import threading

from jaxlock._util.console import say
from jaxlock.record import normalise
from jaxlock.registry import index, refusal
from jaxlock.registry.http import Client, Forbidden, Unreachable, local_path
from jaxlock.registry.index import Link
from jaxlock.registry.sources import Place, Sources

_ONE_AT_A_TIME = threading.Lock()
#: A new connection loads all the certificates, which takes longer than reading a page.
_FEW_AT_A_TIME = threading.Semaphore(3)


def client(sources: Sources) -> Client:
    """Return the one client of these sources, which keeps its connections for the next request."""
    return _client(sources.for_wheels, (*sources.index_addresses(), *sources.find_links))


_client = functools.cache(Client)


def listed_at(place: Place, name: str, sources: Sources) -> list[Link]:
    """Return the files on an index's page for a package, or all those of a page of links."""
    url = place.address or ""
    return index.links(client(sources), url if place.flat else index.project_page(url, name))


def answering(sources: Sources) -> list[Place]:
    """Return the indexes, without the optional ones that do not answer and would stop uv."""
    with _ONE_AT_A_TIME:
        return [x for x in sources.places() if not x.optional or _answers(x, sources)]


@functools.cache
def _answers(place: Place, sources: Sources) -> bool:
    if path := local_path(place.address or ""):
        return path.exists()
    try:
        with contextlib.suppress(Forbidden):
            listed_at(place, "jax", sources)
    except Unreachable as error:
        say(f"warning: continuing without one of your indexes: {error}")
        return False
    return True


def links(name: str, sources: Sources) -> list[Link]:
    """Return the files of a package. Raises Refused if an index forbids it and no other has it."""
    found: dict[str, Link] = {}
    reason, settled = None, False
    with _FEW_AT_A_TIME:
        for place in answering(sources):
            # find-links add to whichever index has the package.
            if settled and not (place.flat and place.optional):
                continue
            try:
                own = listed_at(place, name, sources)
            except Forbidden as error:
                # Some extra indexes answer 403 for every package that they lack.
                reason = error.reason if place == sources.main_place() else reason
                continue
            own = [link for link in own if not place.flat or package_of(link.filename) == name]
            found = {link.filename: link for link in own} | found
            settled = bool(found) and not sources.best_match
    if reason is not None and not found:
        raise refusal.error([name], sources, reason)
    return [*found.values()]


def package_of(filename: str) -> str:
    return normalise(re.split(r"-\d", filename, maxsplit=1)[0])
