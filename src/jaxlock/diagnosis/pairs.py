"""What version numbers alone show: jax against jaxlib, NumPy, SciPy and the measured libraries."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from jaxlock import api, compatibility, environment
from jaxlock.api import Release
from jaxlock.diagnosis import numerical, ways
from jaxlock.diagnosis.finding import Finding, Kind
from jaxlock.diagnosis.stack import Stack, allows, release_of
from jaxlock.record import numbers


@dataclass(frozen=True)
class Problem:
    finding: Finding
    needs: tuple[str, ...] = ()
    """The requirements that mend it, and leave jax where it is."""
    check: str = "jax"
    """The module whose import shows it."""


def jaxlib_for(release: Release) -> str:
    return release.beside["jaxlib"] if release.wheel_pythons else release.version


def of_jax(stack: Stack) -> Iterator[Problem]:
    release = api.load().release(stack.jax)
    declared = {name: str(bound) for name, bound in stack.demands("jax").items()}
    demands = declared | (release.requires if release else {})
    yield from _jaxlib(stack, release, demands.get("jaxlib"))
    yield from _doubled(stack)
    yield from numerical_caps(stack, stack.jax, stack.versions.get("jaxlib", stack.jax))
    for name in ("numpy", "scipy", "ml-dtypes"):
        version, bound = stack.versions.get(name), demands.get(name)
        if version and bound and not allows(bound, version):
            message = f"jax {stack.jax} declares {name}{bound}, and this is {name} {version}."
            yield Problem(Finding("warning", "third_party_skew", message, "jax"), (name + bound,))


def _doubled(stack: Stack) -> Iterator[Problem]:
    for dist in filter(None, map(stack.distributions.get, ("jax", "jaxlib"))):
        beside = environment.distributions(dist.info.parent)
        if len(versions := sorted({x.version for x in beside if x.name == dist.name})) > 1:
            message = (
                f"{dist.name} is installed as {' and '.join(versions)} in one folder, so its "
                "files may be from both, and this report may have the wrong version."
            )
            way = f"Uninstall {dist.name} until none is left, then install it again."
            yield Problem(Finding("warning", "broken_install", message, dist.name, ways=(way,)))


def _jaxlib(stack: Stack, release: Release | None, bound: str | None) -> Iterator[Problem]:
    version = stack.versions.get("jaxlib")
    if not version and "jaxlib" not in stack.unversioned:
        message = f"jax {stack.jax} needs jaxlib, which is not there."
    elif version and bound and not allows(bound, version):
        side = "newer" if release_of(version) > release_of(stack.jax) else "older"
        message = f"jaxlib {version} is {side} than jax {stack.jax} accepts ({bound})."
    elif version and release_of(version)[:2] > max(release_of(stack.jax)[:2], (0, 1)):
        message = f"jaxlib {version} is far newer than jax {stack.jax}."
    else:
        return
    wanted = jaxlib_for(release) if release else stack.jax
    python = ".".join((stack.python or "").split(".")[:2])
    offered = not release or (python in release.wheel_pythons if python else release.wheel_pythons)
    needs = [f"jaxlib=={wanted}", *(f"{plugin}=={wanted}" for plugin in stack.plugins)]
    needs += (x for each in numerical_caps(stack, stack.jax, wanted) for x in each.needs)
    # A pasted list may be only a part of the environment.
    finding = Finding(
        "error" if version or stack.env else "warning", "jax_jaxlib_mismatch", message, "jax"
    )
    yield Problem(finding, tuple(needs) if offered else ())


def numerical_caps(stack: Stack, jax: str, jaxlib: str) -> Iterator[Problem]:
    """Where the installed NumPy or SciPy is too new for this jax and jaxlib."""
    index = api.load()
    since = index.span(index.listed("behaviours", "numpy_2"))[0] or "0"
    if release_of(stack.versions.get("numpy", "1")) >= (2,) and release_of(jaxlib) < numbers(since):
        yield Problem(numerical.built_for_numpy_1("jaxlib"), ("numpy<2",))
        stack = replace(stack, versions=stack.versions | {"numpy": "1.99"})
    found: dict[str, Problem] = {}
    for name, releases in sorted(index.facts("uses").items()):
        library = name.partition(".")[0]
        if releases & index.bit(jax) and library in stack.versions:
            theirs = api.load(library)
            installed = 1 << theirs.up_to(stack.versions[library]).bit_length() >> 1
            symbol = theirs.name(name).missing(installed)
            if symbol and symbol.has < installed and (bound := numerical.bound(library, symbol)):
                finding = numerical.removed(symbol.name, bound, "jax", f"jax {jax}")
                check = "jax." + symbol.name.rpartition(".")[0]
                found.setdefault(bound, Problem(finding, (bound,), check))
    yield from found.values()


def measured(stack: Stack) -> Iterator[Problem]:
    """A library that is too old for a line is too old for any later JAX, and the reverse."""
    here = release_of(stack.jax)
    below = next((x for x in ways.lines() if numbers(x) <= here), None)
    above = next((x for x in reversed(ways.lines()) if numbers(x) >= here), None)
    for line, too_old in ((below, True), (above, False)):
        table = compatibility.read(line) if line else None
        for name, span in table.libraries.items() if table else ():
            version = stack.versions.get(name)
            with contextlib.suppress(InvalidVersion):
                if line and version and (Version(version) < Version(span.locked)) == too_old:
                    yield from _beyond(stack, name, line, span, too_old)


def _beyond(
    stack: Stack, name: str, line: str, span: compatibility.Span, too_old: bool
) -> Iterator[Problem]:
    version, exact = stack.versions[name], line == stack.jax
    verdict = span.verdict(version)
    tried = version if version in span.failed else span.before if too_old else span.after
    failure = span.failed.get(tried or "")
    if verdict not in ("failed", "outside") or not failure or failure.check == "install":
        return
    if not exact and name in ("numpy", "scipy"):
        return  # the index knows these for every release
    message = (
        f"{name} {version} is too {'old' if too_old else 'new'} for jax {line}, where "
        f"{span.oldest} to {span.newest} passed the smoke tests. {tried} failed with: "
        f"{failure.error}"
    )
    certain = exact and verdict == "failed" and not stack.env
    kind: Kind = "third_party_skew" if too_old or name in ("numpy", "scipy") else "library_too_new"
    finding = Finding("error" if certain else "warning", kind, message, name)
    yield Problem(finding, (f"{name}=={span.locked}",) if exact else ())
