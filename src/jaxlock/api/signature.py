"""A function's parameters, as the index spells them, and whether a call fits them."""

import ast
import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Signature:
    positional: tuple[str, ...]
    keywords: frozenset[str]
    """Those that can be passed by name."""
    required: frozenset[str]
    deprecated: frozenset[str]
    any_positional: bool
    any_keyword: bool
    defaults: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The source of each default that is a plain constant, where the index has that."""

    def fits(self, count: int, keywords: Collection[str]) -> bool:
        """Whether the right number of arguments is given. Unknown keywords are another matter."""
        if count > len(self.positional) and not self.any_positional:
            return False
        return self.required <= {*self.positional[:count], *keywords}

    def misfit(self, count: int, keywords: Collection[str], is_whole: bool = True) -> str | None:
        """Return why a call does not bind, to follow the function's name, or None if it does.

        A call is not whole if it may get more arguments, from `*`, `**` or a `partial`.
        """
        if count > len(self.positional) and not self.any_positional:
            return f"takes at most {len(self.positional)} by position, and is given {count}"
        for name in keywords:
            if name not in self.keywords and not self.any_keyword:
                return f"takes no argument {name}="
            if name in self.positional[:count] and name in self.keywords:
                return f"is given {name} both by position and by name"
        missing = sorted(self.required - {*self.positional[:count], *keywords})
        return f"needs {' and '.join(missing)}" if missing and is_whole else None

    def __str__(self) -> str:
        shown = (name + "=..." * (name not in self.required) for name in self.positional)
        return ", ".join([*shown, *["*args"] * self.any_positional])


@functools.cache
def parse(text: str) -> Signature:
    words = text.split(",") if text else []
    names = [word.partition("=")[0].rstrip("!") for word in words]
    defaults = (word.rstrip("!").partition("=") for word in words)
    star = next((i for i, word in enumerate(words) if word[0] == "*"), len(words))
    slash = words.index("/") if "/" in words else 0
    return Signature(
        tuple(name for name in names[:star] if name != "/"),
        frozenset(name for name in names[slash:] if name.isidentifier()),
        frozenset(word for word in words if word.isidentifier()),
        frozenset(word.rstrip("=!") for word in words if word[-1] == "!"),
        "*_" in words,
        "**" in words,
        {name: value for name, _, value in defaults if value},
    )


def spelled(given: ast.arguments, default: Callable[[ast.expr], str] = lambda _: "") -> str:
    """Return a function's parameters as the index spells them. `default` spells each default."""
    positional = [*given.posonlyargs, *given.args]
    defaults = [*[None] * (len(positional) - len(given.defaults)), *given.defaults]
    pairs = zip([*positional, *given.kwonlyargs], [*defaults, *given.kw_defaults], strict=True)
    words = [each.arg + (f"={default(value)}" if value else "") for each, value in pairs]
    if given.vararg or given.kwonlyargs:
        words.insert(len(positional), "*_" if given.vararg else "*")
    if given.posonlyargs:
        words.insert(len(given.posonlyargs), "/")
    return ",".join(words + ["**"] * bool(given.kwarg))
