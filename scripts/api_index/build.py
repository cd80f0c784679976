"""Adds releases to an index. What it has of the others is kept as it is."""

from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from packaging.version import Version

from jaxlock._util import files
from jaxlock._util.console import say
from jaxlock.api import Index, Release, callables, layout, release_sets
from jaxlock.errors import UsageError
from jaxlock.libraries import INDEXED, NUMERICAL
from jaxlock.record import numbers
from scripts.api_index import call_facts, facts, library_facts, releases, survey, writing
from scripts.api_index.releases import Published

#: The oldest release of each index.
OLDEST = {"jax": "0.1.1"} | {name: each.indexed_from or "0" for name, each in INDEXED.items()}


def add(path: Path, new: Mapping[str, tuple[Release, Iterable[facts.Fact]]]) -> None:
    """Write these releases into an index, in place of any that it has of the same version."""
    old = Index(path) if path.exists() else None
    known = {release.version: release for release in old.releases} if old else {}
    every = known | {version: release for version, (release, _) in new.items()}
    bits, last = {}, 0
    for version in sorted(every, key=Version):
        bits[version] = last = release_sets.following(last)
    sections: dict[str, layout.Facts] = {}
    moved: dict[int, int] = {}
    for name in old.sections() if old else ():
        for fact, mask in old.facts(name).items() if old else ():
            if mask not in moved:
                kept = (x.version for x in old.among(mask) if x.version not in new) if old else ()
                moved[mask] = sum(bits[version] for version in kept)
            if moved[mask]:
                sections.setdefault(name, {})[fact] = moved[mask]
    for version, (_, found) in new.items():
        for name, fact in found:
            section = sections.setdefault(name, {})
            section[fact] = section.get(fact, 0) | bits[version]
    files.write_text(path, writing.dumps([every[version] for version in bits], sections))


def _examined(package: str, release: Published) -> tuple[Release, Iterable[facts.Fact]] | None:
    say(f"{package} {release.version}")
    if package in INDEXED and package not in NUMERICAL:  # their source is read
        library = INDEXED[package]
        folder = releases.source(release, library.module, library.files)
        return library_facts.described(release, folder), library_facts.read_source(folder, library)
    found = survey.surveyed(package, release)
    if package != "jax":
        return (facts.described(release, found, None), facts.read_library(found)) if found else None
    folder = releases.source(release)
    return facts.described(release, found, folder), facts.read_jax(found, folder)


def update(folder: Path, package: str, versions: Iterable[str] = ()) -> list[str]:
    """Add the releases that an index lacks, or else those in `versions`, and return them."""
    path, published = folder / f"{package}.txt", releases.published(package)
    if unknown := sorted(set(versions) - published.keys()):
        raise UsageError(f"{package} has no release {unknown[0]}", "Give a version such as 0.6.2.")
    known = {release.version for release in Index(path).releases} if path.exists() else set()
    wanted = list(versions) or [
        version
        for version in published
        if version not in known
        and Version(version) >= Version(OLDEST[package])
        and not (package in INDEXED and INDEXED[package].by_series and numbers(version)[2:] != (0,))
    ]
    added: list[str] = []
    for start in range(0, len(wanted), 20):  # a survey is large, and so is rewriting the file
        examined = {v: _examined(package, published[v]) for v in wanted[start : start + 20]}
        if batch := {version: found for version, found in examined.items() if found}:
            add(path, batch)
            added += batch
    if package == "jax" and path.exists():
        run_probes(path, added, lambda version: survey.passing_probes(published[version]))
    if package in callables.PACKAGES and path.exists():
        _update_calls(path, package, added)
    return added


def _update_calls(index: Path, package: str, again: Collection[str]) -> None:
    """Give a library's index of calls the same releases as its index of names."""
    path, published = index.parent / "calls" / index.name, releases.published(package)
    known = {x.version for x in Index(path).releases} - {*again} if path.exists() else set()
    new = {}
    for each in (x for x in Index(index).releases if x.version not in known):
        source = releases.source(published[each.version], INDEXED[package].module)
        new[each.version] = Release(each.version, each.date, False), call_facts.read(source)
    if new:
        add(path, new)


def run_probes(path: Path, added: Collection[str], passing: Callable[[str], list[str]]) -> None:
    """Record in JAX's index which probes of behaviour pass, as `passing` says for each release.

    They run on the releases that were `added`, or on all if a probe is new or was edited.
    """
    index, probes = Index(path), survey.probes()
    stored = index.facts("behaviours")
    wanted = index.imported
    if probes.keys() <= stored.keys():
        wanted &= sum(map(index.bit, added))
    measured = {fact.partition("=")[0] for fact in probes}
    # A fact with no digest, such as `numpy_2`, comes from the survey and not from a probe.
    found = {x: r for x, r in stored.items() if "=" not in x and x not in measured}
    found |= {fact: release_sets.without(stored.get(fact, 0), wanted) for fact in probes}
    for release in index.among(wanted):
        say(f"probing jax {release.version}")
        for fact in passing(release.version):
            found[fact] |= index.bit(release.version)
    sections = {name: index.facts(name) for name in index.sections()}
    sections["behaviours"] = {fact: releases for fact, releases in found.items() if releases}
    files.write_text(path, writing.dumps(index.releases, sections))
