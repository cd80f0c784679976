"""What version numbers alone show: jax against jaxlib, NumPy, SciPy and the measured libraries."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from jaxlock import api, environment, measured
from jaxlock._util.versions import allows, release_of, series_of
from jaxlock.api import Release, release_sets
from jaxlock.catalog import Catalog
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.explain.rules import numerical
from jaxlock.diagnosis.finding import Finding, Kind, Severity
from jaxlock.diagnosis.stack import Stack
from jaxlock.libraries import INDEXED, NUMERICAL


@dataclass(frozen=True)
class Prediction:
    """A finding from version numbers, which a run can confirm."""

    finding: Finding
    module: str = "jax"
    """The module whose import would fail."""


def jaxlib_for(release: Release) -> str:
    return release.beside["jaxlib"] if release.wheel_pythons else release.version


def predict(stack: Stack) -> Iterator[Prediction]:
    """Yield what is wrong between jax and the packages that it is built on."""
    release = api.load().release(stack.jax)
    declared = {name: str(bound) for name, bound in stack.demands("jax").items()}
    demands = declared | (release.requires if release else {})
    yield from map(Prediction, (*_jaxlib(stack, release, demands.get("jaxlib")), *_doubled(stack)))
    yield from _too_new(stack, stack.jax, stack.versions.get("jaxlib", stack.jax))
    for name in (*NUMERICAL, "ml-dtypes"):
        version, bound = stack.versions.get(name), demands.get(name)
        if version and bound and not allows(bound, version):
            message = f"jax {stack.jax} declares {name}{bound}, and this is {name} {version}."
            finding = Finding("warning", "third_party_skew", message, "jax")
            yield Prediction(replace(finding, requirements=(name + bound,)))


def _doubled(stack: Stack) -> Iterator[Finding]:
    for name, listed in stack.doubled.items():
        if name.startswith(("jax", "libtpu", "nvidia-")) or name in INDEXED:
            message = (
                f"The list has {name} twice, as {' and '.join(listed)}, so its files may be from "
                f"both. This report judges {listed[0]}."
            )
            way = f"If it is one environment, uninstall every {name}, and install it once."
            yield Finding("warning", "broken_install", message, name, ways=(way,))
    for dist in filter(None, map(stack.distributions.get, ("jax", "jaxlib"))):
        beside = environment.distributions(dist.info.parent)
        if len(versions := sorted({x.version for x in beside if x.name == dist.name})) > 1:
            message = (
                f"{dist.name} is installed as {' and '.join(versions)} in one folder, so its "
                "files may be from both, and this report may have the wrong version."
            )
            way = f"Uninstall {dist.name} until none is left, then install it again."
            yield Finding("warning", "broken_install", message, dist.name, ways=(way,))


def _jaxlib(stack: Stack, release: Release | None, bound: str | None) -> Iterator[Finding]:
    version = stack.versions.get("jaxlib")
    if not version and "jaxlib" not in stack.unversioned:
        message = f"jax {stack.jax} needs jaxlib, which is not installed."
    elif version and bound and not allows(bound, version):
        side = "newer" if release_of(version) > release_of(stack.jax) else "older"
        message = f"jaxlib {version} is {side} than jax {stack.jax} accepts ({bound})."
    elif version and series_of(version) > max(series_of(stack.jax), (0, 1)):
        message = f"jaxlib {version} is far newer than jax {stack.jax}."
    else:
        return
    wanted = jaxlib_for(release) if release else stack.jax
    needs = [f"jaxlib=={wanted}", *(f"{plugin}=={wanted}" for plugin in stack.plugins)]
    offered = not release or stack.can_install_jaxlib(release)
    offered = offered and all(map(advice.is_published, needs))
    needs += numerical_caps(stack, stack.jax, wanted)
    # A pasted list may be only a part of the environment.
    severity: Severity = "error" if version or stack.env else "warning"
    finding = Finding(severity, "jax_jaxlib_mismatch", message, "jax")
    yield replace(finding, requirements=tuple(needs)) if offered else finding


def numerical_caps(stack: Stack, jax: str, jaxlib: str) -> list[str]:
    """Return the caps that the installed NumPy and SciPy need for this jax and jaxlib."""
    return [cap for each in _too_new(stack, jax, jaxlib) for cap in each.finding.requirements]


def _too_new(stack: Stack, jax: str, jaxlib: str) -> Iterator[Prediction]:
    index, versions = api.load(), stack.versions
    since = index.span(index.listed("behaviours", "numpy_2"))[0] or "0"
    if release_of(versions.get("numpy", "1")).major >= 2 and release_of(jaxlib) < Version(since):
        yield Prediction(numerical.built_for_numpy_1("jaxlib"))
        versions = versions | {"numpy": "1.99"}
    by_cap: dict[str, Prediction] = {}
    for name, releases in sorted(index.facts("uses").items()):
        library = name.partition(".")[0]
        if releases & index.bit(jax) and library in versions:
            theirs = api.load(library)
            installed = release_sets.newest(theirs.up_to(str(release_of(versions[library]))))
            symbol = theirs.name(name).missing(installed)
            removed = symbol and release_sets.newer_than(installed, symbol.has)
            if symbol and removed and (cap := numerical.bound(library, symbol)):
                finding = numerical.removed(symbol.name, cap, "jax", f"jax {jax}")
                by_cap.setdefault(cap, Prediction(finding, "jax." + symbol.name.rpartition(".")[0]))
    yield from by_cap.values()


def outside_tested_ranges(stack: Stack) -> Iterator[Finding]:
    """Yield the libraries that the measurements on the neighbouring lines rule out.

    One that is too old for a line is too old for any later JAX, and the reverse.
    """
    below, above = Catalog().line_before(stack.jax), Catalog().line_after(stack.jax)
    for line, too_old in ((below, True), (above, False)):
        for name, results in measured.locked_on(line or "").items():
            version = stack.versions.get(name)
            with contextlib.suppress(InvalidVersion):
                if version and (Version(version) < Version(results.best or "0")) == too_old:
                    yield from _beyond(stack, results, too_old)


def _beyond(stack: Stack, results: measured.Results, too_old: bool) -> Iterator[Finding]:
    name, line = results.package, results.jax
    version, exact = stack.versions[name], line == stack.jax
    verdict = results.verdict(version)
    tried = version if version in results.failed else results.before if too_old else results.after
    failure = results.broken.get(tried or "")
    if verdict not in ("broken", "outside") or not failure:
        return
    if not exact and name in NUMERICAL:
        return  # the index knows these for every release
    passed = f"{results.oldest} passed the smoke tests"
    if results.oldest != results.newest:
        passed = f"{results.oldest} and {results.newest} passed the smoke tests"
        passed += ", as the ends of the working range"
    message = f"{name} {version} is too {'old' if too_old else 'new'} for jax {line}"
    message = f"{message}, where {passed}. {tried} failed with: {failure.error}"
    certain = exact and verdict == "broken" and not stack.env
    kind: Kind = "third_party_skew" if too_old or name in NUMERICAL else "library_too_new"
    finding = Finding("error" if certain else "warning", kind, message, name)
    yield replace(finding, requirements=(f"{name}=={results.best}",)) if exact else finding
