"""A function's parameters, as the index spells them, and whether a call fits them."""

import functools
from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class Signature:
    positional: tuple[str, ...]
    keywords: frozenset[str]
    """Those that can be passed by name."""
    required: frozenset[str]
    deprecated: frozenset[str]
    any_positional: bool
    any_keyword: bool

    def fits(self, count: int, keywords: Collection[str]) -> bool:
        """Whether the right number of arguments is given. Unknown keywords are another matter."""
        if count > len(self.positional) and not self.any_positional:
            return False
        return self.required <= {*self.positional[:count], *keywords}

    def __str__(self) -> str:
        shown = (name + "=..." * (name not in self.required) for name in self.positional)
        return ", ".join([*shown, *["*args"] * self.any_positional])


@functools.cache
def parse(text: str) -> Signature:
    words = text.split(",") if text else []
    names = [word.rstrip("=!") for word in words]
    star = next((i for i, word in enumerate(words) if word[0] == "*"), len(words))
    slash = words.index("/") if "/" in words else 0
    return Signature(
        tuple(name for name in names[:star] if name != "/"),
        frozenset(name for name in names[slash:] if name.isidentifier()),
        frozenset(word for word in words if word.isidentifier()),
        frozenset(word.rstrip("=!") for word in words if word[-1] == "!"),
        "*_" in words,
        "**" in words,
    )
