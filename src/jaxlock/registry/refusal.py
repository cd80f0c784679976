"""An index that refuses a package by policy, told apart from every other failure to fetch.

A refusal is the answer 403 or 451 from an index that serves other packages. A missing file, a
missing login and a dead connection are not refusals.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator

from jaxlock.registry import index
from jaxlock.registry.http import Client, Forbidden, Unreachable
from jaxlock.registry.sources import Sources

_FORBIDDEN = re.compile(r"\b(403 Forbidden|451 Unavailable)")
_NOT_LISTED = re.compile(r"([\w.-]+) was not found in the package registry")
_NOT_SERVED = re.compile(r"([\w.+!-]+\.(?:whl|tar\.gz))\b")
#: What formats/pixi_backend.py says of a deferred wheel.
_NOT_FETCHED = re.compile(r"error: the index refuses (\S+\.whl)")


class Refused(Unreachable):
    def __init__(self, names: Iterable[str]) -> None:
        self.names = tuple(sorted(set(names)))
        """The names of the files, or of the packages where no file was chosen yet."""
        super().__init__(
            f"the index refuses {', '.join(self.names)} (403 or 451)",
            "A bundle (--from) or another index (--index-url) can supply it. "
            "If the index wants a login for it, put that in ~/.netrc.",
        )


def error(names: Iterable[str], sources: Sources) -> Unreachable:
    """Return the error for these refused names. An index that refuses jax too wants a login."""
    indexes = sources.index_addresses()
    with contextlib.closing(Client(sources.for_wheels, indexes)) as client:
        try:
            for first in indexes[:1]:
                index.links(client, index.project_page(first, "jax"))
        except Forbidden as everything:
            return everything
        except Unreachable:
            pass  # which says nothing about the answer that was given
    return Refused(names)


@contextlib.contextmanager
def noticed(name: str, sources: Sources) -> Iterator[None]:
    """Raise Refused if the index forbids a request for this package or file."""
    try:
        yield
    except Forbidden:
        raise error([name], sources) from None


def unwrapped(output: str) -> str:
    """Return the output of uv or pixi as one line, without colours and the lines drawn beside it.

    pixi also wraps at hyphens, in the middle of a name.
    """
    plain = re.sub(r"\x1b\[[\d;]*m", "", output)
    return " ".join(re.sub(r"[^ -~]", " ", re.sub(r"(?<=\w-)\n\W*", "", plain)).split())


def raise_if_reported(output: str, sources: Sources) -> None:
    """Raise Refused if that is why this run of uv or pixi failed."""
    text = unwrapped(output)
    names = _NOT_FETCHED.findall(text)
    if not names and _FORBIDDEN.search(text):
        names = _NOT_LISTED.findall(text) or _NOT_SERVED.findall(text)[:1]
    if names:
        raise error(names, sources)
