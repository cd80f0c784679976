"""Errors about a missing member of one of JAX's classes, or a missing config option."""

import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlock import api
from jaxlock.api import Symbol, release_sets
from jaxlock.diagnosis.explain.event import Event, rule
from jaxlock.diagnosis.explain.rules.names import NAME, missing
from jaxlock.diagnosis.finding import Finding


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


@rule("Unrecognized config option", r"Unrecognized config option: (\w+)")
def option(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    return missing(event, api.load().listed("options", found[1]), event.possible)
