"""An index that refuses a package by policy, told apart from every other failure to fetch.

A refusal is the answer 403 or 451 from an index that serves other packages. A missing file, a
missing login and a dead connection are not refusals.
"""

import contextlib
from collections.abc import Iterable, Iterator

from jaxlock.registry import index
from jaxlock.registry.http import Client, Forbidden, Unreachable
from jaxlock.registry.sources import Sources


class Refused(Unreachable):
    def __init__(self, names: Iterable[str], reason: str = "") -> None:
        self.names = tuple(sorted(set(names)))
        """The names of the files, or of the packages where no file was chosen yet."""
        super().__init__(
            f"the index refuses {', '.join(self.names)} (403 or 451)"
            + (f": {reason}" if reason else ""),
            "Install from a bundle (--from) or another index (--index-url). "
            "If the index wants a login for it, put that in ~/.netrc.",
        )


def error(names: Iterable[str], sources: Sources, reason: str = "") -> Unreachable:
    """Return the error for these refused names. If jax is refused too, a login is missing."""
    indexes = sources.index_addresses()
    with contextlib.closing(Client(sources.for_wheels, indexes)) as client:
        try:
            for first in indexes[:1]:
                index.links(client, index.project_page(first, "jax"))
        except Forbidden as everything:
            return everything
        except Unreachable:
            pass  # which says nothing about the answer that was given
    return Refused(names, reason)


@contextlib.contextmanager
def noticed(name: str, sources: Sources) -> Iterator[None]:
    """Raise Refused if the index forbids a request for this package or file."""
    try:
        yield
    except Forbidden as forbidden:
        raise error([name], sources, forbidden.reason) from None
