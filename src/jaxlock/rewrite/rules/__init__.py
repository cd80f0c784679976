"""What each removed name becomes. `migrate` applies these, and `explain` quotes them."""

from jaxlock.rewrite.rules import (
    host_callback,
    jax_calls,
    jax_helpers,
    jax_internals,
    jax_names,
    libraries,
    library_calls,
)
from jaxlock.rewrite.rules.by_hand import BY_HAND

RULES = (
    *jax_names.RULES,
    *jax_calls.RULES,
    *jax_helpers.RULES,
    *host_callback.RULES,
    *libraries.RULES,
    *library_calls.RULES,
    *jax_internals.RULES,
)
BY_SYMBOL = {rule.symbol: rule for rule in RULES}


def starts_of(symbol: str) -> list[str]:
    """Return the symbol, and then each module or class that it is in."""
    parts = symbol.partition("(")[0].split(".")
    return [symbol, *(".".join(parts[:end]) for end in range(len(parts), 0, -1))]


def last_working(name: str) -> str | None:
    """Return the release after which a name only raises an error, though JAX still has it."""
    return next(filter(None, map(host_callback.LAST_WORKING.get, starts_of(name))), None)


def how_to_port(symbol: str) -> str | None:
    """Return the advice for a symbol that must be ported by hand."""
    return next((BY_HAND[name] for name in starts_of(symbol) if name in BY_HAND), None)


def advice(symbol: str) -> str | None:
    """Return how to edit a use of a removed symbol, if a rule or `BY_HAND` covers it."""
    for name in starts_of(symbol)[: 1 if "(" in symbol else None]:
        if rule := BY_SYMBOL.get(name):
            return f"{rule.advice} `jaxlock migrate` does that."
        if name in BY_HAND:
            return BY_HAND[name]
    return None
