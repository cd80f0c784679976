"""Detects what uv does not report: that an index does not answer, or that it needs a login."""

import contextlib
import os
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from jaxlock._util import process
from jaxlock.errors import JaxlockError
from jaxlock.registry.sources import Sources

#: The seconds after which we ask the index ourselves whether it answers.
_PATIENCE = 3
_NOT_FOUND = re.compile(
    r"there (?:are|is) no versions? of ([\w.-]+)|\b([\w.-]+) was not found in the package registry"
)
_UNREADABLE = re.compile(r"(?:Metadata for|The structure of) `([\w.-]+)` \(v([\w.+!]+)\)")
_ARCHIVE = re.compile(r"(?i)zip|archive|extract")
_RELEASE = re.compile(r"Failed to download (?:and build )?`([\w.-]+)==([\w.+!]+)`")


@dataclass(frozen=True)
class NeedsLogin(process.Finished):
    """A run of uv that failed because a server asks for a login. The output names the URL."""

    cause: str = ""
    """How the server asked. It has no URL, so a lock may store it."""


@contextlib.contextmanager
def watching_the_index(sources: Sources) -> Iterator[threading.Event]:
    """Yield an event that kills uv. If the main index does not answer, set it and raise.

    uv would wait for over two minutes, and from outside that looks like a slow build.
    """
    over, stalls = threading.Event(), list[JaxlockError]()

    def watch() -> None:
        if over.wait(_PATIENCE):
            return
        from jaxlock.registry import http, places

        with contextlib.suppress(JaxlockError):  # uv reports any other fault, if it meets it
            try:
                if (main := sources.main_place()) and not main.flat:
                    places.listed_at(main, "jax", sources)
            except http.Stalled as stalled:
                stalls.extend([] if over.is_set() else [stalled])
                over.set()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield over
    finally:
        over.set()
    if stalls:
        raise stalls[0]


def missing_login(
    failed: process.Finished, given: Iterable[str], sources: Sources
) -> NeedsLogin | None:
    """Return a failed run with its true cause, if that is a server that asks for a login.

    uv reads a login page as a package with no releases, or as a damaged archive. `given` has the
    run's arguments and requirements.
    """
    names = [one or other for one, other in _NOT_FOUND.findall(failed.output)]
    urls = [url for text in given for url in re.findall(r"(?:^|@ )(https?://\S+)", text)]
    unreadable = _UNREADABLE.findall(failed.output)
    if _ARCHIVE.search(failed.output):
        unreadable += _RELEASE.findall(failed.output)
    elif not (names or unreadable):
        return None
    from jaxlock.registry import http, places, releases

    try:
        if names:
            places.links(names[0], sources)
        for name, version in unreadable[:1]:
            if release := releases.look_up(name, sources, every=True).get(version):
                places.client(sources).require_file(release.links[0].address)
        for url in () if names else urls:
            places.client(sources).require_file(os.path.expandvars(url))
    except http.LoginWanted as error:
        return NeedsLogin(failed.status, str(error), cause=error.cause)
    except JaxlockError:
        pass  # which says nothing against uv's own message
    return None
