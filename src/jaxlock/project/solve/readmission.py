"""Locks a requirement that was left out because of its own bounds, once a patch has lifted them."""

from collections.abc import Sequence
from dataclasses import replace

from jaxlock import platforms
from jaxlock.any_release import ReleaseCatalog
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.errors import JaxlockError
from jaxlock.patches import Patch
from jaxlock.project.solve import inputs, patching, records
from jaxlock.project.store.state import Project
from jaxlock.record import Wheel
from jaxlock.registry import releases
from jaxlock.registry.releases import System
from jaxlock.registry.sources import Sources
from jaxlock.requirement import Requirement


def _as_written(
    project: Project, name: str, stated: Sequence[Requirement]
) -> dict[Requirement, Requirement]:
    """Return each requirement on a package that the solver left out, with what it was before."""
    state, found = project.state, {}
    by_text = {each.text: each for each in stated if each.name == name and not each.address}
    is_removed = any(key.split()[-1] == name for key in state.removed)
    for each in (x for x in state.wanted if x.name == name and x.left_out and not is_removed):
        if each.role == "required" and (written := by_text.get(each.text)):
            found[each] = replace(
                each, specifier=written.specifier, extras=written.extras, note="", left_out=False
            )
    return found


def left_out(
    project: Project,
    name: str,
    version: str | None,
    stated: Sequence[Requirement],
    sources: Sources,
) -> Wheel | None:
    """Return this machine's wheel of a package that was left out: of `version`, or the newest.

    `stated` has the requirements as the user's files give them, which the lock has since relaxed.
    """
    if not (wanted := [*_as_written(project, name, stated).values()]):
        return None
    system = System.oldest(project.records["cpu"], platforms.current(), project.state.terms.python)
    every = PackageIndex(sources).installable(wanted[0], system)
    for release in sorted(every, key=lambda each: each.version != version):
        if (link := release.wheel_for(system)) and all(x.allows(release.version) for x in wanted):
            return releases.locked(name, release.version, link, sources)
    return None


def with_release(
    project: Project, patch: Patch, stated: Sequence[Requirement], sources: Sources
) -> Project:
    """Return the project with a patch's release, if its package was left out. No version moves."""
    original = left_out(project, patch.name, patch.version, stated, sources)
    if not original or original.version != patch.version:
        return project
    state, here = project.state, platforms.current()
    restored = _as_written(project, patch.name, stated)
    state = state.asking_for(restored.get(each, each) for each in state.wanted)
    terms = replace(
        state.terms,
        patched=(*state.terms.patched, patching.requirements_of(patch, original, sources)),
        undated=(*state.terms.undated, patch.name),
    )
    catalog = ReleaseCatalog.using(sources)
    bases = [catalog.record(terms.line, target) for target in project.records]
    settled = inputs.libraries(project.whole()["cpu"].on(here)) | {patch.name: patch.version}
    new, notes = records.lock_project(
        replace(state, terms=terms), bases, settled, PackageIndex(sources), project
    )
    if patch.name not in new.versions(here):
        raise JaxlockError(f"{patch.name} does not solve with its patch either: {' '.join(notes)}")
    return replace(new, patches=project.patches)
