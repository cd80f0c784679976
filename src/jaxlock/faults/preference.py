"""Among releases that fit equally well, prefers one without a fault that has no fix."""

import functools
from collections.abc import Iterable

from packaging.version import Version

from jaxlock import faults
from jaxlock.catalog import Catalog


@functools.cache
def silent_faults(release: str) -> frozenset[str]:
    """Return a release's CPU faults that have no fix, except crashes, which users notice."""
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
    """Whether `other` has only some of a release's faults, and supports as much as it does."""
    was_measured = (found := catalog.find(other)) and found.kind != "draft"
    if not (was_measured and silent_faults(other) < silent_faults(release)):
        return False
    its, own = (Version(catalog.outline(x).request.python) for x in (other, release))
    return its >= own and _hardware(other, catalog) >= _hardware(release, catalog)


def sounder_first(releases: Iterable[str], catalog: Catalog) -> list[str]:
    """Return equally suitable releases, with one that has fewer faults moved to the front."""
    ordered = [*releases]
    while better := next((x for x in ordered[1:] if is_sounder(x, ordered[0], catalog)), None):
        ordered.insert(0, ordered.pop(ordered.index(better)))
    return ordered
