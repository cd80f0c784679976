"""Results kept in the cache, so that a long job which is killed need not repeat them."""

import hashlib
from collections.abc import Callable
from typing import TypeVar

from jaxlock import platforms
from jaxlock._util import sealed
from jaxlock._util.cache import cache_dir

T = TypeVar("T")


def remembered(kind: type[T], folder: str, key: str, compute: Callable[[], T]) -> T:
    """`key` must cover everything that the result depends on, other than the platform."""
    name = hashlib.sha256(f"{key} {platforms.current()}".encode()).hexdigest()
    return sealed.remembered(kind, cache_dir() / folder / f"{name}.json", compute)
