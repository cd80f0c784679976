"""The calls of the user's code that are running, which give each value its key on both sides."""

from __future__ import annotations

import contextlib
import hashlib
import threading
from collections.abc import Iterator
from typing import Any

from .instrument import Site

_NO_SITE: Site = ("", "", 0, "", False)


class Call:
    """One evaluation of an expression, or a step that a library or a loop takes within one.

    Its key depends on its parent's, and on how often that parent reached the same expression. So
    if one release calls a function of the user's more often, no later call loses its partner.
    """

    callee: Any = None
    arguments: Any = ()
    """Its positional arguments and its keywords, while it runs."""
    results: Any = ()
    """What it returned, while that is being seen."""
    visit = 0
    """It is counted when it first has a value."""
    gap = 0.0
    """The precision of the coarsest type that was computed within it."""
    scale = 0.0
    """The size of its results, once that was needed."""
    kind = ""
    """The kind of any difference in its results, if what happened within it decides that."""
    package: str | None = None
    """The top module in which its results part, if that is not the callee's. Empty for several."""
    redraw: Any = None
    """For a draw from another key than the recorded one, it makes the draw from that key."""
    is_eager: bool | None = None
    """Whether the compiled functions that it reaches run eagerly. None until it reaches one."""
    is_a_librarys = False
    """Whether a library decides how often the user's code runs within it."""
    was_eager = False
    """Whether a compiled function did run eagerly within it."""
    is_watched = False
    """Whether a gradient within it is watched. JAX's caches then keep it alive."""
    has_inner_values = False
    differs = False
    """Whether a difference was found in it, or within it."""
    spending: Any = None
    """What the observer noted when it let the call run eagerly."""
    _key: int | None = None

    def __init__(self, parent: Call | None, site: Site | None = None, step: str = "") -> None:
        """A `step` is part of its parent's expression."""
        self.parent, self.step = parent, step
        self.site: Site = site or (parent.site if parent else _NO_SITE)
        self.is_within_library: bool = bool(
            parent and (parent.is_within_library or parent.is_a_librarys)
        )
        self.counts: dict[str, int] = {}
        self.ordinal = parent.count(step or self.site[0]) if parent else 0

    def count(self, name: str) -> int:
        self.counts[name] = number = self.counts.get(name, 0) + 1
        return number

    @property
    def key(self) -> int:
        if self._key is None:
            own = f"{self.step or self.site[0]} {self.ordinal}"
            self._key = self.parent.key_of(own) if self.parent else 0
        return self._key

    def key_of(self, part: str) -> int:
        digest = hashlib.blake2b(f"{self.key} {part}".encode(errors="replace"), digest_size=8)
        return int.from_bytes(digest.digest(), "little", signed=True)

    @property
    def place(self) -> str:
        return f"{self.site[1]}:{self.site[2]}"

    @property
    def share(self) -> str:
        """The name under which eager work is counted. All the loops of one expression have one."""
        return self.site[0] + self.step.partition(" ")[0]

    def with_callers(self) -> Iterator[Call]:
        call: Call | None = self
        while call and call.site[0]:
            yield call
            call = call.parent


class _State(threading.local):
    call = Call(None)
    observer: Any = None
    """What is done with each value. hooks.py sets the one that every thread starts with."""
    is_compiling = False
    """Whether JAX's own transformations are at work, so that no value is looked at."""
    is_abstract = False
    """Whether they only work out shapes."""
    is_verifying = False


state = _State()


@contextlib.contextmanager
def changed(**fields: Any) -> Iterator[None]:
    """Change the state of this thread for a while."""
    before = {name: getattr(state, name) for name in fields}
    vars(state).update(fields)
    try:
        yield
    finally:
        vars(state).update(before)
