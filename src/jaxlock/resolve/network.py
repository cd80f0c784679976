"""Finds out what uv does not say: that an index is silent, or that a server wants a login."""

import contextlib
import os
import re
import threading
from collections.abc import Iterable, Iterator

from jaxlock.errors import JaxlockError
from jaxlock.registry.sources import Sources

#: The seconds after which we ask the index ourselves whether it answers.
_PATIENCE = 3
_NOT_FOUND = re.compile(
    r"there (?:are|is) no versions? of ([\w.-]+)|\b([\w.-]+) was not found in the package registry"
)


@contextlib.contextmanager
def watching_the_index(sources: Sources) -> Iterator[threading.Event]:
    """Yield the event that ends one run of uv. If the main index is silent, set it and raise.

    uv would wait for over two minutes, and from outside that looks like a slow build.
    """
    over, stalls = threading.Event(), list[JaxlockError]()

    def watch() -> None:
        if over.wait(_PATIENCE):
            return
        from jaxlock.registry import http, index, places

        with contextlib.suppress(JaxlockError):  # uv reports any other fault, if it meets it
            try:
                if (main := sources.main_place()) and main.address and not main.flat:
                    index.links(places.client(sources), index.project_page(main.address, "jax"))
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


def missing_login(output: str, given: Iterable[str], sources: Sources) -> str | None:
    """Return the true cause in uv's form, if a run failed because a server wants a login.

    uv reads a login page as a package with no releases, or as a damaged archive. `given` has the
    run's arguments and requirements.
    """
    names = [one or other for one, other in _NOT_FOUND.findall(output)]
    urls = [url for text in given for url in re.findall(r"(?:^|@ )(https?://\S+)", text)]
    if not names and not (urls and re.search(r"(?i)zip|archive|extract", output)):
        return None
    from jaxlock.registry import http, places

    try:
        if names:
            places.links(names[0], sources)
        for url in () if names else urls:
            places.client(sources).require_file(os.path.expandvars(url))
    except http.LoginWanted as error:
        return f"error: Failed to fetch\n  cause: {error.cause} for url ({error.address})"
    except JaxlockError:
        pass  # which says nothing against uv's own message
    return None
