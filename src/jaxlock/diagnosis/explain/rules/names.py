"""Errors about a name that is not there: a module, an attribute, a config option."""

import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlock import api
from jaxlock._util.console import short
from jaxlock.api import Symbol, release_sets
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.explain.event import Event, owner, rule, whose
from jaxlock.diagnosis.explain.rules import numerical
from jaxlock.diagnosis.finding import DOCTOR, Finding
from jaxlock.libraries import NUMERICAL
from jaxlock.rewrite import rules

_NAME = r"[\w.]{1,200}"
_MENTIONED = re.compile(r"(?<![\w./])(?:jax|jnp|jaxlib)(?:\.\w+){1,9}")


@rule(
    "has no attribute",
    rf"(partially initialized )?module '?({_NAME})'?(?: from '.*?')? has no attribute '?(\w+)",
)
def attribute(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    return _name(event, found[2], found[3], "attribute", bool(found[1]))


@rule(
    "cannot import name",
    rf"cannot import name '?(\w+)'? from (partially initialized module )?'?({_NAME})",
)
def imported_name(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    return _name(event, found[3], found[1], "from", bool(found[2]))


@rule("No module named", rf"No module named '?({_NAME}\w)")
def module(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if found[1] in ("jax", "jaxlib"):
        message = f"This Python has no {found[1]}. That is not version skew."
        yield Finding("warning", "not_skew", message).fixed_by("jax", "jaxlib")
    elif "." in found[1]:
        outer, _, name = found[1].rpartition(".")
        yield from _name(event, outer, name, "import", False)


def _name(event: Event, outer: str, name: str, how: str, half_imported: bool) -> Iterator[Finding]:
    index, full, root = api.load(), f"{outer}.{name}", outer.partition(".")[0]
    if root in (*NUMERICAL, "ml_dtypes"):
        yield from numerical.missing(event, full)
    if root not in ("jax", "jaxlib"):
        return
    if half_imported or re.search(r"\(unknown location\)|[/\\]jax\.py\b", event.line):
        message = (
            f"{outer} was only partly imported, so the absence of {name} says nothing. An earlier "
            "import failed (restart Python and read that error), or another file is named jax."
        )
        yield Finding("warning", "unknown", message, symbol=full, fix=DOCTOR)
        return
    symbol = index.module(full) if how == "import" else index.name(full)
    if (last := event.last) and last.in_jax and not any("pickle" in x.path for x in event.frames):
        yield _within_jax(event, symbol)
        return
    # The error shows that the module around the name is there.
    with_module = release_sets.without(event.possible, symbol.parent.lacks if symbol.parent else 0)
    possible = with_module or event.possible
    # Where it is a submodule that needs its own import. Only a release that was run shows that.
    lazy = release_sets.without(possible & index.imported & symbol.importable, symbol.unasked)
    lazy = lazy if how == "attribute" else 0
    later = release_sets.ends_later
    if lazy and later(symbol.unasked, lazy) and release_sets.older_than(symbol.unasked, lazy):
        # Releases before and after need no import for it, so these deleted it on purpose.
        has = release_sets.without(symbol.has, lazy)
        symbol = replace(symbol, has=has, lacks=symbol.lacks | lazy)
    elif later(lazy, possible & symbol.lacks):
        yield _never_imported(symbol, possible)
        return
    hint = f"Where it exists, it may first need `import {full}`."
    also = [hint] if later(lazy, symbol.unasked) else []
    for finding in missing(event, symbol, possible):
        yield replace(finding, ways=(*finding.ways, *also))


def missing(event: Event, symbol: Symbol, possible: int) -> Iterator[Finding]:
    index, frame = api.load(), event.caller
    package, opening = owner(frame), f"{whose(frame)} uses {symbol.name}"
    if failing := symbol.lacks & possible:
        yield advice.skew(symbol, failing, package, opening)
    elif not symbol.has:
        if symbol.parent and not symbol.parent.has:
            reason = f"The index has nothing on {symbol.parent.name}, so jaxlock cannot tell why."
        else:
            reason = (
                f"No release up to {index.releases[-1].version} is known to have it, so it is a "
                "mistake in the name, or belongs to a JAX that is not in the index."
            )
        yield Finding("warning", "unknown", f"{opening}. {reason}", None, symbol.name, fix=DOCTOR)
    elif older := symbol.name.startswith("jaxlib") and release_sets.older_than(
        possible, symbol.has
    ):
        # Every jaxlib with that module that can still be installed has it.
        found = advice.skew(replace(symbol, lacks=symbol.lacks | older), older, package, opening)
        oldest = index.among(symbol.has)[0].beside["jaxlib"]
        note = (
            f"The fault is in jaxlib, which must be from before {oldest}, the oldest that is left."
        )
        yield replace(found, message=f"{found.message} {note}", jax=(None, found.jax[1]))
    else:
        message = (
            f"{opening}, which is in {advice.in_words(index.span(symbol))}. Either this JAX is "
            f"newer than {index.releases[-1].version}, or its files come from two releases."
        )
        yield Finding("warning", "unknown", message, None, symbol.name, fix=DOCTOR)


def _never_imported(symbol: Symbol, possible: int) -> Finding:
    index = api.load()
    message = (
        f"{symbol.name} is a submodule that was never imported. That is not version skew: "
        f"add `import {symbol.name}`."
    )
    if symbol.lacks & possible and advice.installable(index, symbol.lacks & possible):
        message += f" If that fails too, it is in {advice.in_words(index.span(symbol))} only."
    return Finding("warning", "not_skew", message, symbol=symbol.name)


def _within_jax(event: Event, symbol: Symbol) -> Finding:
    opening = f"JAX itself ({event.last}) did not find {symbol.name}"
    if symbol.name.startswith("jaxlib"):
        message = f"{opening}: jax and jaxlib are from different releases."
        return Finding("error", "jax_jaxlib_mismatch", message, "jax", symbol.name, fix=DOCTOR)
    message = (
        f"{opening}, so its files come from two releases. If JAX was upgraded while Python ran, "
        "as in a notebook, restart it. Otherwise install jax and jaxlib afresh."
    )
    return Finding("error", "broken_install", message, "jax", symbol.name, fix=DOCTOR)


@rule(
    "has no attribute",
    rf"(?:'({_NAME})' object|type object '(\w+)'|(\w+Tracer)) has no attribute '?(\w+)",
)
def member(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    index, kind, name = api.load(), found[1] or found[2] or found[3], found[4]
    bare = kind.rpartition(".")[2]
    array = bool(re.search("ArrayImpl|DeviceArray|Tracer", bare))
    if bare == "Config":
        symbol = index.name(f"jax.config.{name}")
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
    if ours and symbol.has and symbol.lacks & event.possible:
        yield from missing(event, symbol, event.possible)


@rule("Unrecognized config option", r"Unrecognized config option: (\w+)")
def option(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    return missing(event, api.load().listed("options", found[1]), event.possible)


@rule("eprecat|removed", r"\b(\w+(?:Error|Warning)): (.*(?:[dD]eprecated|removed).*)")
def retired(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    """JAX's own notice, whose wording differs from one name and release to the next."""
    index, fatal = api.load(), found[1].endswith("Error")
    if gone := re.match(r"`?(?:np|numpy)\.(\w+)`? was removed", found[2]):
        yield from numerical.missing(event, f"numpy.{gone[1]}")
    mentioned = _MENTIONED.search(re.split(r"(?i)\buse\b", found[2])[0])
    if not mentioned or "has no attribute" in found[2]:
        return
    symbol = index.name(re.sub(r"^jnp\.", "jax.numpy.", mentioned[0]))
    failing = release_sets.newer_than(symbol.lacks, symbol.has)
    frame = event.caller
    package, opening = owner(frame), f"{whose(frame)} uses {symbol.name}"
    # A module that only refuses to work is still there, as far as an import shows.
    if fatal and failing and not (symbol.importable and "removed" not in found[2]):
        yield advice.skew(symbol, failing & event.possible or failing, package, opening)
    elif fatal and found[1] in ("AttributeError", "ImportError", "NotImplementedError"):
        message = f"{opening}, which fails. JAX says: {short(found[2])}"
        yield Finding("error", "removed_api", message, package, symbol.name, fix=DOCTOR)
    elif symbol.warns:
        ends = index.span(symbol)
        fate = f"It fails after jax {ends[1]}." if ends[1] else "The newest JAX still has it."
        named = symbol.replacement and f"Write {symbol.replacement} in its place."
        how = rules.advice(symbol.name) or named
        edit = (f"Edit the code. {how}",) if how else ()
        message = f"{opening}, which is deprecated and still works here. {fate}"
        yield Finding("warning", "deprecated_api", message, package, symbol.name, ends, ways=edit)
