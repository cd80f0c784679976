"""The kinds of rule.

Each has an example, `before` and `after` its rewrite, whose last line is a value. The tests run
both, on real lines. An example has `jnp`, `np`, and `x = jnp.array([1.0, -2.0, 3.0])`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any


# `explain` imports these, and each method that dataclass generates slows its start.
@dataclass(eq=False, repr=False)
class Rule:
    symbol: str
    """As the API index names it: `a.b`, `a.b(keyword=)`, `a.b()` or the name of an option."""
    before: str
    after: str

    @property
    def replacement(self) -> str:
        return "nothing"

    @property
    def advice(self) -> str:
        return f"Write {self.replacement} in its place."


@dataclass(eq=False, repr=False)
class Rename(Rule):
    """The same thing under another name. For a module, its members move with it."""

    to: str
    """Where there is a choice, the name that old lines have too."""

    @property
    def replacement(self) -> str:
        return self.to.removeprefix("builtins.")


@dataclass(eq=False, repr=False)
class Definition(Rule):
    """A value, function or class in today's names. A function of one `return` is written inline."""

    source: str
    whole: str = ""
    """The helper with all of the old function's parameters, where `source` has only the usual."""

    @property
    def replacement(self) -> str:
        first, *rest = self.source.splitlines()
        if not rest:
            return first
        return rest[0].strip().removeprefix("return ") if len(rest) == 1 else "a small helper"


@dataclass(eq=False, repr=False)
class Keyword(Rule):
    to: str | None
    """The new name; or the new argument, with {} for the value; or empty, to drop it."""
    values: Mapping[str, str] = field(default_factory=dict)
    """The same for particular values, as they are written."""
    position: int | None = None
    """Where to pass it with no name."""
    removed: str | None = None
    """A release from which it is refused, where the API index's signatures do not show that."""

    @property
    def replacement(self) -> str:
        named = f"{self.to}=" if self.to and self.to.isidentifier() else self.to
        ways = ["a positional argument" * (self.position is not None), (named or "").format("...")]
        return " or ".join(filter(None, ways)) or "nothing"

    @property
    def advice(self) -> str:
        return "Leave it out." if self.replacement == "nothing" else super().advice


@dataclass(eq=False, repr=False)
class Positional(Rule):
    """The arguments after the first now need their names."""

    names: tuple[str, ...]
    for_numbers: str
    """What the second argument was, in the oldest releases, if it is whole numbers."""

    @property
    def replacement(self) -> str:
        return "keywords"

    @property
    def advice(self) -> str:
        return "Pass each argument after the first by keyword."


@dataclass(eq=False, repr=False)
class Removal(Rule):
    """A call, or the setting of an option, that has nothing left to do."""

    value: object = None
    """For an option, the value that is now permanent. None if its value never mattered."""

    @property
    def advice(self) -> str:
        return "Delete that statement."


def _usual(name: str) -> str:
    if name.startswith("numpy."):
        return "np" + name.removeprefix("numpy")
    return name.replace("jax.numpy.", "jnp.").removeprefix("builtins.")


def rename(old: str, new: str, example: str = "{}.__name__") -> Rename:
    """Return the rule for a renamed name. The example has {} in place of the name."""
    before, after = (example.replace("{}", _usual(name)) for name in (old, new))
    return Rename(old, before, after, new)


def moved(old: str, new: str, names: str, example: str = "{}.__name__") -> Iterator[Rename]:
    """Yield a rule for each of several names that moved from one module to another."""
    return (rename(f"{old}.{name}", f"{new}.{name}", example) for name in names.split())


def value(symbol: str, source: str, after: str = "") -> Definition:
    return Definition(symbol, _usual(symbol), after or source, source)


def function(
    symbol: str, parameters: str, result: str, before: str, after: str, whole: str = ""
) -> Definition:
    source = f"def {symbol.rpartition('.')[2]}({parameters}):\n    return {result}"
    return Definition(symbol, before.replace("{}", _usual(symbol)), after, source, whole.strip())


def helper(symbol: str, example: str, source: str) -> Definition:
    names = _usual(symbol), "_" + source.split()[1].partition("(")[0]
    before, after = (example.replace("{}", name) for name in names)
    return Definition(symbol, before, after, source.strip())


def keyword(name: str, old: str, to: str | None, call: str, both: str, **more: Any) -> Keyword:
    """Return the rule for a keyword. `both` is "OLD -> NEW", which fill the {} in `call`."""
    before, after = (call.replace("{}", each.strip()) for each in both.split("->"))
    return Keyword(f"{name}({old}=)", before, after.replace(", )", ")"), to, **more)


def interpolation(module: str, removed: str) -> Iterator[Keyword]:
    """Yield the rules for the quantiles of NumPy or of jax.numpy."""
    for name in ("percentile", "quantile", "nanpercentile", "nanquantile"):
        call, both = _usual(f"{module}.{name}(x, 0.3, {{}}='higher')"), "interpolation -> method"
        yield keyword(f"{module}.{name}", "interpolation", "method", call, both, removed=removed)
