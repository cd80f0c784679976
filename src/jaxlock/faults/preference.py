"""Puts a release without a fault before one that has it with no cure, where both fit as well."""

import functools
from collections.abc import Iterable

from packaging.version import Version

from jaxlock import faults
from jaxlock.catalog import Catalog


@functools.cache
def silent_faults(release: str) -> frozenset[str]:
    """Return a release's uncured faults on the CPU, less the crashes, which show by themselves."""
    cases = faults.in_versions({"jax": release})
    return frozenset(x.fault.name for x in cases if not x.fix and x.fault.entry.kind != "crash")


def _hardware(release: str, catalog: Catalog) -> set[object]:
    """Return what a release runs on: its targets, and the GPUs that it has code for."""
    found: set[object] = {*catalog.targets(release)}
    for target in catalog.targets(release):
        proof = catalog.evidence(catalog.proven_like(release, target), target).gpu_code("linux-64")
        majors = [{arch // 10 for arch in built} for built in proof.gpu_architectures.values()]
        found.update(set.intersection(*majors) if majors else ())
    return found


def is_sounder(other: str, release: str, catalog: Catalog) -> bool:
    """Whether `other` lacks some of a release's faults, has no others, and loses nothing."""
    was_measured = (found := catalog.find(other)) and found.kind != "draft"
    if not (was_measured and silent_faults(other) < silent_faults(release)):
        return False
    its, own = (Version(catalog.outline(x).request.python) for x in (other, release))
    return its >= own and _hardware(other, catalog) >= _hardware(release, catalog)


def sounder_first(releases: Iterable[str], catalog: Catalog) -> list[str]:
    """Return releases that suit the user's code alike, with a sounder one moved to the front."""
    ordered = [*releases]
    while better := next((x for x in ordered[1:] if is_sounder(x, ordered[0], catalog)), None):
        ordered.insert(0, ordered.pop(ordered.index(better)))
    return ordered
