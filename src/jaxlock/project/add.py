"""Adds packages to a project or to an environment, without moving a pin."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from jaxlock import platforms, trial
from jaxlock._util import cache
from jaxlock.candidates.additions import Added, choose_releases, to_environment
from jaxlock.candidates.newest import Found, Search
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.credentials import without_secrets
from jaxlock.errors import JaxlockError
from jaxlock.project import edit
from jaxlock.project.store import folder, logins
from jaxlock.project.store.state import Project
from jaxlock.registry.releases import System
from jaxlock.registry.sources import Sources
from jaxlock.requirement import Requirement, from_command_line

__all__ = ["Added", "Found", "to_environment", "to_project"]


def to_project(
    root: Path, packages: Sequence[str], sources: Sources, dry_run: bool = False
) -> Added:
    """Lock the newest release of each package that works with the project in this folder."""
    requirements, index = [from_command_line(text) for text in packages], PackageIndex(sources)
    with folder.claimed(root):
        stored = folder.read(root)
        project, had_secret = folder.with_secrets(stored, root), logins.held_by(stored.state)
        added = _choose_for(project, requirements, index)
        if dry_run:
            return added
        notes = logins.notes(requirements, was_stored=had_secret)
        if not added.new:
            if had_secret:
                folder.write(root, stored)
            return replace(added, notes=notes)
        state, terms = project.state, project.state.terms
        terms = replace(
            terms,
            requirements=(*terms.requirements, *(each.requirement for each in requirements)),
            from_source=(*terms.from_source, *(n for x in added.found for n in x.from_source)),
            undated=(*terms.undated, *added.new),
        )
        texts = tuple(dict.fromkeys(map(without_secrets, [*state.added, *packages])))
        state = replace(state, terms=terms, added=texts, wanted=(*state.wanted, *requirements))
        relock = edit.relock(project, state, added.new, index)
        cpu = relock.project.records.get("cpu")
        if relock.moved or not cpu or platforms.current() not in cpu.platforms:
            moves = [f"{target} would need {', '.join(x)}." for target, x in relock.moved.items()]
            raise JaxlockError(
                f"that would move a pin, so nothing was changed: {' '.join(moves or relock.notes)}",
                "`jaxlock init --with PACKAGE` solves the project again, and may move them.",
            )
        folder.write(root, relock.project)
    return replace(added, notes=[*relock.notes, *notes])


def _choose_for(project: Project, requirements: list[Requirement], index: PackageIndex) -> Added:
    state, record, here = project.state, project.record("cpu"), platforms.current()
    locked, system = record.on(here).python_packages, System.of(record, here, state.terms.python)
    with (
        trial.installed(record, state.addresses, index.sources) as env,
        cache.scratch_dir() as beside,
    ):
        search = Search(env, system, locked, state.terms.cutoff_day, index, beside)
        return choose_releases(requirements, search)
