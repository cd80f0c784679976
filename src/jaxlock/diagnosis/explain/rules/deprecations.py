"""JAX's and NumPy's own notices that a name is deprecated or removed."""

import re
from collections.abc import Iterator

from jaxlock import api
from jaxlock._util.console import short
from jaxlock.api import release_sets
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.explain.event import Event, owner, rule, whose
from jaxlock.diagnosis.explain.rules import numerical
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import DOCTOR
from jaxlock.rewrite import rules

_MENTIONED = re.compile(r"(?<![\w./])(?:jax|jnp|jaxlib)(?:\.\w+){1,9}")


@rule(
    "eprecat|removed",
    r"(?:\b(\w+(?:Error|Warning)): |^(?=jax\.\S+ (?:is|was) ))(.*(?:[dD]eprecated|removed).*)",
)
def retired(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    """The wording differs from one name and release to the next."""
    index, fatal = api.load(), (found[1] or "").endswith("Error")
    if gone := re.match(r"`?(?:np|numpy)\.(\w+)`? was removed", found[2]):
        yield from numerical.missing(event, f"numpy.{gone[1]}")
    mentioned = _MENTIONED.search(re.split(r"(?i)\buse\b", found[2])[0])
    if not mentioned or "has no attribute" in found[2]:
        return
    symbol = index.name(re.sub(r"^jnp\.", "jax.numpy.", mentioned[0]))
    failing = release_sets.newer_than(symbol.lacks, symbol.has)
    if not found[1]:  # the class was not pasted, so only the version tells whether it failed
        fatal = not release_sets.without(event.possible, failing)
    frame = event.caller
    package, opening = owner(frame), f"{whose(frame)} uses {symbol.name}"
    # A module that only refuses to work is still there, as far as an import shows.
    if fatal and failing and not (symbol.importable and "removed" not in found[2]):
        yield advice.skew(
            symbol, event.failing(failing) or failing, package, opening, stated=event.stated
        )
    elif fatal and found[1] in ("AttributeError", "ImportError", "NotImplementedError"):
        message = f"{opening}, which fails. JAX says: {short(found[2])}"
        yield Finding("error", "removed_api", message, package, symbol.name, remedy=DOCTOR)
    elif symbol.warns:
        ends = index.span(symbol)
        fate = f"It fails after jax {ends[1]}." if ends[1] else "The newest JAX still has it."
        named = symbol.replacement and f"Write {symbol.replacement} in its place."
        how = rules.advice(symbol.name) or named
        edit = (f"Edit the code. {how}",) if how else ()
        message = f"{opening}, which is deprecated and still works here. {fate}"
        yield Finding("warning", "deprecated_api", message, package, symbol.name, ends, ways=edit)
