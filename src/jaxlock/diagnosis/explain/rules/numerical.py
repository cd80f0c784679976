"""Skew against NumPy, SciPy and ml_dtypes: removed names, and NumPy's binary interface."""

import builtins
import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlock import api
from jaxlock.api import Index, Symbol, release_sets
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.explain.event import Event, owner, rule, whose
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import DOCTOR
from jaxlock.libraries import NUMERICAL
from jaxlock.measured import changes

_NUMPY_2 = changes.written()["numpy_2"]
#: NumPy prints these for any extension that fails to load, whatever the reason.
_FAILED_IMPORTS = ("umath failed to import", "multiarray failed to import")


def series(index: Index, releases: int) -> str:
    """Return the first of these releases, as `1.13`."""
    return index.first_version(releases).removesuffix(".0")


def bound(library: str, symbol: Symbol) -> str | None:
    """Return the requirement on a library that keeps it to the releases with this name."""
    index = api.load(library)
    first_run = next(iter(index.stretches(symbol)), 0)
    if after := release_sets.newer_than(symbol.lacks, first_run):
        return f"{library}<{series(index, after)}"
    return f"{library}>={series(index, symbol.has)}" if symbol.lacks else None


def missing(event: Event, name: str) -> Iterator[Finding]:
    library, frame = name.partition(".")[0], event.last
    package = owner(frame)
    index = api.load(library)
    if package == library or not (needed := bound(library, symbol := index.name(name))):
        return
    finding, ways = removed(name, needed, package, whose(frame)), []
    if len(runs := index.stretches(symbol)) > 1:
        ways.append(f"It came back later, so {library}>={series(index, runs[-1])} has it too.")
    if package not in ("jax", "jaxlib") and "<" in needed:
        ways.append(f"Or upgrade {package}." if package else "Or edit the code.")
        ways += filter(None, [_instead(event, name)])
    elif package and ">" in needed:
        ways.append(f"Or downgrade {package} to a release as old as this {library}.")
    yield finding.with_ways(*ways)


def _instead(event: Event, name: str) -> str | None:
    """Return what to write for a name of NumPy's, by its own message or as a built-in's alias."""
    last = name.rpartition(".")[2]
    if said := re.search(r"[Uu]se `?([\w.]+)`? instead", event.line):
        return f"Write {said[1]} in its place."
    is_alias = name == f"numpy.{last}" and isinstance(getattr(builtins, last, None), type)
    return f"It was an alias: write the builtin {last} in its place." if is_alias else None


def removed(name: str, needed: str, package: str | None, subject: str) -> Finding:
    """Return the finding for a missing NumPy or SciPy name, which the requirement `needed` has."""
    index, title = api.load(), NUMERICAL[name.partition(".")[0]].title
    edge = re.split("[<>=]+", needed)[1]
    change = f"{title} {edge} removed" if "<" in needed else f"was added in {title} {edge}"
    message = f"{subject} uses {name}, which {change}."
    finding = Finding("error", "third_party_skew", message, package, name).fixed_by(needed)
    using = index.listed("uses", name).has if package in ("jax", None) else 0
    if not (using and "<" in needed and (later := release_sets.newer_than(index.every, using))):
        return finding
    first, line = index.first_version(later), advice.nearest_line(index, later, from_above=False)
    way = _move_to(f"jax {first} or later, which does not use it", line)
    return replace(finding, jax=(first, None), line=line, ways=(way,))


def built_for_numpy_1(package: str | None) -> Finding:
    message = f"{package or 'An extension'} {_NUMPY_2.errors[0].does}."
    finding = Finding("error", "third_party_skew", message, package, cause="built for NumPy 1")
    finding = finding.fixed_by("numpy<2")
    if package not in ("jaxlib", "jax"):
        way = f"Or upgrade {package or 'the package that the traceback ends in'}."
        return replace(finding, ways=(way,))
    index = api.load()
    symbol = index.listed("behaviours", _NUMPY_2.name)
    ends, line = index.span(symbol), advice.nearest_line(index, symbol.has, from_above=False)
    return replace(finding, jax=ends, line=line, ways=(_move_to(advice.in_words(ends), line),))


def _move_to(releases: str, line: str | None) -> str:
    return f"Or move to {releases}: line {line}." if line else f"Or move to {releases}."


@rule("|".join([*(each.text for each in _NUMPY_2.errors), *_FAILED_IMPORTS]))
def binary_interface(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if found[0] not in _FAILED_IMPORTS or re.search(r"NumPy 1\.x|_ARRAY_API", event.near):
        frame = next((x for x in reversed(event.frames) if x.package not in ("numpy", None)), None)
        yield built_for_numpy_1(owner(frame))
    else:
        yield from other_numpy.read(event, found)


@rule("numpy.dtype size changed|module compiled against API version")
def other_numpy(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    package, text = owner(event.last), event.near
    whose_it_is = package or "the package that the traceback ends in"
    if "compiled against API version" in text or re.search(r"Expected 88 .* got 80", text):
        against = "a newer NumPy than the loaded one"
        ways = ["Upgrade numpy.", f"Or install a build of {whose_it_is} for this NumPy."]
    elif re.search(r"Expected 96 .* got 88", text):
        # NumPy 2 has the smaller dtype. Such an extension also fails on a NumPy that was swapped.
        against = "NumPy 1, and NumPy 2 is on disk"
        ways = ["Pin numpy<2.", f"Or upgrade {whose_it_is}, or reinstall it for this NumPy."]
    else:
        against = "another NumPy than the loaded one"
        ways = [f"Reinstall numpy and {whose_it_is} together, as releases of about the same date."]
    message = f"{package or 'An extension'} was compiled against {against}."
    ways.append("If NumPy was changed while Python ran, as in a notebook, restart it.")
    finding = Finding(
        "error", "third_party_skew", message, package, remedy=DOCTOR, cause="other NumPy"
    )
    yield finding.with_ways(*ways)


@rule("JAX requires ml_dtypes", r"JAX requires ml_dtypes version (\d+(?:\.\d+)*) or newer")
def old_ml_dtypes(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    message = f"This JAX needs ml_dtypes {found[1]} or later, and an older one was loaded."
    way = "If TensorFlow is installed, it may require the older one, so upgrade it too."
    finding = Finding("error", "third_party_skew", message, "jax", ways=(way,), cause="ml_dtypes")
    yield finding.fixed_by(f"ml-dtypes>={found[1]}")
