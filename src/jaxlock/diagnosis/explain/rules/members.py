"""Errors about a missing member of one of JAX's classes, or a missing config option."""

import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlock import api
from jaxlock.api import Symbol, release_sets
from jaxlock.diagnosis.explain.event import Event, rule, whose
from jaxlock.diagnosis.explain.rules.names import NAME, missing
from jaxlock.diagnosis.finding import Finding

_AN_ARRAY = r"'(?:[\w.]+\.)?(?:ArrayImpl|DeviceArray)"


@rule(
    "has no attribute",
    rf"(?:'?({NAME})'? object|type object '(\w+)'|(\w+Tracer)) has no attribute '?(\w+)",
)
def member(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    index, kind, name = api.load(), found[1] or found[2] or found[3], found[4]
    bare = kind.rpartition(".")[2]
    array = bool(re.search("^Array$|ArrayImpl|DeviceArray|Tracer", bare))
    if bare == "Config":
        symbol = index.name(f"jax.config.{name}")
        symbol = symbol if symbol.has else index.listed("options", name)
    elif array:
        # The class of an array has had several names.
        parts = [index.listed(f"class {x}", name) for x in ("ArrayImpl", "DeviceArray")]
        has = parts[0].has | parts[1].has
        seen = index.listed("class ArrayImpl", "shape").has
        symbol = Symbol(f"jax.Array.{name}", has, release_sets.without(seen, has))
    else:
        symbol = replace(index.listed(f"class {bare}", name), name=f"{bare}.{name}")
    # Any library may have a class called Config or Mesh.
    source = event.last.source if event.last else ""
    ours = re.search(r"^jax|[a-z][A-Z]", kind) or "_" in name or "jax" in source.lower()
    ours = ours or (array and "jax" in event.near.lower())
    if ours and symbol.has and symbol.lacks & event.possible:
        yield from missing(event, symbol, event.possible)


@rule("has no attribute", rf"{_AN_ARRAY}' object has no attribute '(\w+)'", role="fallback")
def never_a_member(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    """No release of JAX would help, though the code may have had another class from a library."""
    classes = ("ArrayImpl", "DeviceArray")
    is_public = not found[1].startswith("_")
    if is_public and not any(api.load().listed(f"class {x}", found[1]).has for x in classes):
        message = (
            f"{whose(event.last)} uses {found[1]} of a JAX array, which has that in no release. So "
            "it expects another type, such as a tensor, a data frame or a class of its own. That "
            "is probably not version skew."
        )
        way = "See where the value comes from, and convert it to the type that this code takes."
        yield Finding("warning", "not_skew", message, ways=(way,))


@rule("Unrecognized config option", r"Unrecognized config option: (\w+)")
def option(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    return missing(event, api.load().listed("options", found[1]), event.possible)
