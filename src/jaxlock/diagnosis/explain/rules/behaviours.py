"""Errors from a change in what JAX does. The index has the releases, from a trial of each."""

import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlock import api
from jaxlock.api import release_sets
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.explain.event import Event, owner, rule, whose
from jaxlock.diagnosis.finding import Finding


def _changed(event: Event, trial: str, symbol: str | None, does: str, edit: str) -> Finding:
    """Return the finding for code that relies on a behaviour which this JAX no longer has."""
    index, frame = api.load(), event.caller
    found = replace(index.listed("behaviours", trial), name=symbol or "")
    # The first stretch is the one that old code was written for.
    stretch = index.stretches(found)[0]
    later = release_sets.newer_than(found.lacks, stretch)
    found = replace(found, lacks=later)  # before it, the trial itself may not apply
    failing, package = later & event.possible or later, owner(frame)
    finding = advice.skew(found, failing, package, f"{whose(frame)} {does}", stretch, verb="allows")
    finding = finding.without_ways("edit").with_ways(edit, topic="edit")
    return replace(finding, kind="behaviour_change", symbol=symbol)


@rule("Expected None, got")
def none_as_prefix(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if re.search(r"tree[_.](util|map)|flatten.up.to", event.near) or not event.frames:
        does = "maps over trees of which one has None, as a tree prefix, where another has a value"
        edit = "Edit the call: pass `is_leaf=lambda x: x is None`, and handle None in the function."
        yield _changed(event, "none_as_prefix", "jax.tree_util.tree_map", does, edit)


@rule("parameters to jaxpr equations must have __hash__")
def unhashable_parameters(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    named = re.search(r"primitive (\w+), the value of parameter (\w+)", event.line)
    does = "binds a primitive with a parameter that cannot be hashed"
    does += f" ({named[2]} of {named[1]})" if named else ""
    edit = "Edit the primitive: pass tuples or frozen objects in place of lists and dicts."
    yield replace(_changed(event, "unhashable_parameters", None, does, edit), cause=does)


@rule("argument 'named_shape'")
def old_pickle(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if event.frames and not any("reconstruct" in (x.function or "") for x in event.frames):
        return
    does = "loads a pickle of arrays from an old JAX, with a field named_shape"
    edit = "The skew is in the file: load it on that line, and save the arrays as NumPy's."
    symbol = "jax.core.ShapedArray(named_shape=)"
    finding = _changed(event, "pickled_named_shape", symbol, does, edit)
    yield replace(finding, package="jax", ways=(finding.ways[0], edit))


@rule("Device' object is not callable")
def device_method(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if "jaxlib" in event.line or ".device()" in event.near:
        edit = "Edit the code: `device` is now a property, and `devices()` works in both."
        does = "calls an array's device()"
        yield _changed(event, "device_method", "jax.Array.device", does, edit)


@rule("None is not a valid value for jnp.array")
def array_of_none(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    edit = "Edit the code: pass NaN for None. If None was not meant, this is not version skew."
    finding = _changed(event, "array_of_none", "jax.numpy.array", "makes an array of None", edit)
    yield replace(finding, severity="warning")


@rule("unhashable type: '", r"unhashable type: '\w*Tracer'")
def hashed_tracer(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if "Non-hashable static" not in event.near:
        edit = "Edit the code: key on `id(x)`. If the value should be static, this is not skew."
        finding = _changed(event, "hashable_tracers", "jax.core.Tracer", "hashes a tracer", edit)
        yield replace(finding, severity="warning")


@rule("Non-hashable static arguments")
def static_argument(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    kind = re.search(r"type <class '([\w.]+)'>", event.line)
    name, symbol = kind[1] if kind else "value", "jax.jit(static_argnums=)"
    if "Tracer" in name:
        edit = "Edit the call: a traced value cannot be static, so take it out of static_argnums."
        does = "passes a tracer as a static argument, which must be hashable"
        found_here = _changed(event, "hashable_tracers", "jax.core.Tracer", does, edit)
        yield replace(found_here, severity="warning")
        return
    message = (
        f"A static argument of jit must be hashable, and this {name} is not. That is usually a "
        "plain mistake and not version skew."
    )
    edit = "Pass a tuple or a frozen dict, close over the value, or do not mark it static."
    yield Finding("warning", "not_skew", message, symbol=symbol, ways=(edit,))
    if not kind or "dict" in name.lower():
        # No jaxlib that old can be installed, so this range is from reports and not from a trial.
        message = (
            "The other cause is code from 2020 or before: jax up to 0.2.5, with jaxlib 0.1.56, "
            "took a dict as a static argument. No line allows it, so the edit is the same."
        )
        package = owner(event.caller)
        yield Finding("warning", "behaviour_change", message, package, symbol, (None, "0.2.5"))
