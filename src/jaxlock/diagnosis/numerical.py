"""Skew against NumPy, SciPy and ml_dtypes: removed names, and NumPy's binary interface."""

import re
from collections.abc import Iterator

from jaxlock import api
from jaxlock.api import Index, Symbol
from jaxlock.diagnosis import ways
from jaxlock.diagnosis.event import Event, owner, rule, whose
from jaxlock.diagnosis.finding import DOCTOR, Finding, install

TITLES = {"numpy": "NumPy", "scipy": "SciPy"}


def series(index: Index, releases: int) -> str:
    """The first of these releases, as `1.13`."""
    return index.among(releases)[0].version.removesuffix(".0")


def bound(library: str, symbol: Symbol) -> str | None:
    """The requirement that keeps a name."""
    index = api.load(library)
    if after := symbol.lacks & -(1 << symbol.has.bit_length()):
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
    index, title = api.load(), TITLES[name.partition(".")[0]]
    edge = re.split("[<>=]+", needed)[1]
    change = f"{title} {edge} removed" if "<" in needed else f"came in {title} {edge}"
    message = f"{subject} uses {name}, which {change}."
    using = index.listed("uses", name).has if package in ("jax", None) else 0
    later = index.every & -(1 << using.bit_length()) if using and "<" in needed else 0
    if not later:
        return Finding("error", "third_party_skew", message, package, name, fix=install([needed]))
    first, line = index.among(later)[0].version, ways.nearest_line(index, later, from_above=False)
    way = f"Or move to jax {first} or later, which does not use it" + f": line {line}" * bool(line)
    fix = install([needed])
    return Finding(
        "error", "third_party_skew", message, package, name, (first, None), line, fix, (way + ".",)
    )


def built_for_numpy_1(package: str | None) -> Finding:
    message = f"{package or 'An extension'} was built for NumPy 1, and cannot load under NumPy 2."
    fix = install(["numpy<2"])
    if package not in ("jaxlib", "jax"):
        way = f"Or upgrade {package or 'the package that the traceback ends in'}."
        return Finding("error", "third_party_skew", message, package, fix=fix, ways=(way,))
    index = api.load()
    symbol = index.listed("behaviours", "numpy_2")
    ends, line = index.span(symbol), ways.nearest_line(index, symbol.has, from_above=False)
    way = f"Or move to {ways.in_words(ends)}" + f": line {line}" * bool(line) + "."
    return Finding("error", "third_party_skew", message, package, None, ends, line, fix, (way,))


@rule(
    "_ARRAY_API not found|compiled using NumPy 1.x|umath failed to import|multiarray failed to "
    "import"
)
def binary_interface(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if (
        "failed to import" not in found[0]
        or "NumPy 1.x" in event.near
        or "_ARRAY_API" in event.near
    ):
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
    yield Finding("error", "third_party_skew", message, package, fix=DOCTOR)


@rule("JAX requires ml_dtypes", r"JAX requires ml_dtypes version (\d+(?:\.\d+)*) or newer")
def old_ml_dtypes(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    message = f"This JAX needs ml_dtypes {found[1]} or later, and an older one was loaded."
    way = "TensorFlow holds it back, where that is installed: upgrade it too."
    fix = install([f"ml-dtypes>={found[1]}"])
    yield Finding("error", "third_party_skew", message, "jax", fix=fix, ways=(way,))


RULES = (binary_interface, other_numpy, old_ml_dtypes)
