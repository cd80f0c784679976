"""Solves a locked project again after a change to its requirements, and compares the result."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from jaxlock import platforms
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.project.solve import inputs, records
from jaxlock.project.store.state import Project, State


@dataclass(frozen=True)
class Relock:
    project: Project
    moved: dict[str, list[str]]
    """By target, the packages that were locked before and now have another version."""
    notes: list[str]
    """On the targets and platforms that got no lock."""


def relock(old: Project, state: State, versions: Mapping[str, str], index: PackageIndex) -> Relock:
    """Solve every target for a new state, with these versions beside the locked ones."""
    # The project's own records are the base: a later jaxlock may have relocked its line.
    bases = []
    for record in old.records.values():
        stack = tuple(r for r in record.request.pypi if r not in old.state.terms.requirements)
        bases.append(replace(record, request=replace(record.request, pypi=stack)))
    settled = {**inputs.libraries(old.record("cpu").on(platforms.current())), **versions}
    made, notes = records.everywhere(state.terms, bases, settled, index, old.records)
    state = replace(state, targets=(*made,), target=state.target if state.target in made else None)
    return Relock(Project(state, made), records.moved(old.records, made), notes)
