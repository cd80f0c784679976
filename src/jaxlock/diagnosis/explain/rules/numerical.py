"""Skew against NumPy, SciPy and ml_dtypes: removed names, and NumPy's binary interface."""

import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlock import api
from jaxlock.api import Index, Symbol, release_sets
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.explain.event import Event, owner, rule, whose
from jaxlock.diagnosis.finding import DOCTOR, Finding
from jaxlock.libraries import NUMERICAL


def series(index: Index, releases: int) -> str:
    """Return the first of these releases, as `1.13`."""
    return index.among(releases)[0].version.removesuffix(".0")


def bound(library: str, symbol: Symbol) -> str | None:
    """Return the requirement on a library that keeps it to the releases with this name."""
    index = api.load(library)
    if after := release_sets.newer_than(symbol.lacks, symbol.has):
        return f"{library}<{series(index, after)}"
    return f"{library}>={series(index, symbol.has)}" if symbol.lacks else None


def missing(event: Event, name: str) -> Iterator[Finding]:
    library, frame = name.partition(".")[0], event.last
    package = owner(frame)
    if library == "ml_dtypes":
        message = f"{whose(frame)} uses {name}, and the ml_dtypes that was loaded does not have it."
        way = "It is too new for an old JAX, or too old for a new one: TensorFlow holds it back."
        yield Finding("error", "third_party_skew", message, package, name, fix=DOCTOR, ways=(way,))
    elif package != library and (needed := bound(library, api.load(library).name(name))):
        yield removed(name, needed, package, whose(frame))


def removed(name: str, needed: str, package: str | None, subject: str) -> Finding:
    """Return the finding for a name of NumPy's or SciPy's that the requirement `needed` keeps."""
    index, title = api.load(), NUMERICAL[name.partition(".")[0]].title
    edge = re.split("[<>=]+", needed)[1]
    change = f"{title} {edge} removed" if "<" in needed else f"came in {title} {edge}"
    message = f"{subject} uses {name}, which {change}."
    finding = Finding("error", "third_party_skew", message, package, name).fixed_by(needed)
    using = index.listed("uses", name).has if package in ("jax", None) else 0
    if not (using and "<" in needed and (later := release_sets.newer_than(index.every, using))):
        return finding
    first, line = index.among(later)[0].version, advice.nearest_line(index, later, from_above=False)
    way = _move_to(f"jax {first} or later, which does not use it", line)
    return replace(finding, jax=(first, None), line=line, ways=(way,))


def built_for_numpy_1(package: str | None) -> Finding:
    message = f"{package or 'An extension'} was built for NumPy 1, and cannot load under NumPy 2."
    finding = Finding("error", "third_party_skew", message, package, cause="built for NumPy 1")
    finding = finding.fixed_by("numpy<2")
    if package not in ("jaxlib", "jax"):
        way = f"Or upgrade {package or 'the package that the traceback ends in'}."
        return replace(finding, ways=(way,))
    index = api.load()
    symbol = index.listed("behaviours", "numpy_2")
    ends, line = index.span(symbol), advice.nearest_line(index, symbol.has, from_above=False)
    return replace(finding, jax=ends, line=line, ways=(_move_to(advice.in_words(ends), line),))


def _move_to(releases: str, line: str | None) -> str:
    return f"Or move to {releases}: line {line}." if line else f"Or move to {releases}."


@rule(
    "_ARRAY_API not found|compiled using NumPy 1.x|umath failed to import|multiarray failed to "
    "import"
)
def binary_interface(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if "failed to import" not in found[0] or re.search(r"NumPy 1\.x|_ARRAY_API", event.near):
        frame = next((x for x in reversed(event.frames) if x.package not in ("numpy", None)), None)
        yield built_for_numpy_1(owner(frame))
    else:
        yield from other_numpy.read(event, found)


@rule("numpy.dtype size changed|module compiled against API version")
def other_numpy(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    package = owner(event.last)
    message = (
        f"An extension of {package or 'some package'} was built for another NumPy than the one "
        "that is loaded. If NumPy was changed while Python ran, as in a notebook, restart it."
    )
    yield Finding("error", "third_party_skew", message, package, fix=DOCTOR, cause="another NumPy")


@rule("JAX requires ml_dtypes", r"JAX requires ml_dtypes version (\d+(?:\.\d+)*) or newer")
def old_ml_dtypes(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    message = f"This JAX needs ml_dtypes {found[1]} or later, and an older one was loaded."
    way = "TensorFlow holds it back, where that is installed: upgrade it too."
    finding = Finding("error", "third_party_skew", message, "jax", ways=(way,), cause="ml_dtypes")
    yield finding.fixed_by(f"ml-dtypes>={found[1]}")
