"""Judges the libraries of a pasted list by their API indexes, since their source is not at hand."""

from collections.abc import Iterator
from dataclasses import replace

from jaxlock import api, measured
from jaxlock._util.versions import allows, release_of
from jaxlock.api import Index, release_sets
from jaxlock.diagnosis import library_releases
from jaxlock.diagnosis.finding import Finding, Kind
from jaxlock.diagnosis.stack import Stack


def unfit(stack: Stack) -> Iterator[Finding]:
    """Yield a finding for libraries that need another JAX, or use a name that this one lacks."""
    jax = str(release_of(stack.jax))
    for name, version in stack.versions.items():
        index = library_releases.index_of(name)
        if not index or measured.best(name, jax) == version:
            continue
        if finding := _fault(index, name, version, jax):
            better = measured.best(name, jax) or _newest_for(index, jax)
            yield replace(finding, requirements=(f"{name}=={better}",) if better else ())


def _fault(index: Index, name: str, version: str, jax: str) -> Finding | None:
    if not (release := index.release(version)):
        return None
    if not allows(bound := release.requires.get("jax", ""), jax):
        message = f"{name} {version} declares jax{bound}, and this is jax {jax}."
        is_floor = release_of(bound) > release_of(jax)
        return Finding(
            "warning", "library_too_new" if is_floor else "third_party_skew", message, name
        )
    if not (used := [*library_releases.lacking(index, index.bit(version), jax)]):
        return None
    of_jax = api.load()
    is_gone = release_sets.newer_than(of_jax.bit(jax), of_jax.name(used[0]).has)
    message = (
        f"{name} {version} uses {', '.join(used[:3])}, which jax {jax} lacks. That fails where it "
        "is reached, which may be on import."
    )
    kind: Kind = "removed_api" if is_gone else "library_too_new"
    return Finding("warning", kind, message, name, used[0])


def _newest_for(index: Index, jax: str) -> str | None:
    allowed = reversed(index.among(library_releases.accepting(index, "jax", jax)))
    working = (x for x in allowed if library_releases.works_with(index, index.bit(x.version), jax))
    return next((each.version for each in working), None)
