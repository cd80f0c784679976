"""Reads the user's own dependencies, which are installed beside each release that is tried."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jaxlock.catalog import Catalog
from jaxlock.project.read import tree
from jaxlock.project.read.declared import script
from jaxlock.project.requirements import read_requirements
from jaxlock.project.solve import urls
from jaxlock.project.store import USUAL_LISTS, folder
from jaxlock.project.store.state import Project
from jaxlock.provision import selection
from jaxlock.registry.sources import Sources
from jaxlock.requirement import Requirement, from_command_line
from jaxlock.run.request import script_with_header
from jaxlock.trial.runner import Command


@dataclass(frozen=True)
class Dependencies:
    own: tuple[Requirement, ...] = ()
    """The project's. One that does not solve beside a release is loosened there."""
    held: tuple[Requirement, ...] = ()
    """Those of --with, which must hold beside every release."""
    loosened: tuple[Requirement, ...] = ()
    """The project's bounds on the libraries that move with JAX. They are not applied."""
    project: Project | None = None
    sets: tuple[str, ...] = ()

    @property
    def variables(self) -> Mapping[str, str]:
        """The environment variables that the project sets."""
        return self.project.state.variables if self.project else {}

    def notes(self) -> list[str]:
        """Return a note on the bounds that are not applied, if there are any."""
        texts = ", ".join(each.text for each in self.loosened)
        note = f"Each release has its own versions in place of {texts}. --with keeps one fixed."
        return [note] if texts else []


def read(
    command: Command, more: Sequence[str], sets: Sequence[str], sources: Sources
) -> Dependencies:
    """Read a script's header, a locked project or a repository's files. Nothing is written."""
    root = command.root
    project = folder.open_project(root) if folder.is_ours(root) else None
    header, found = script_with_header(command.text), list[Requirement]()
    if header:
        project, found = None, script.read(tree.source(Path(header)), Path(header).name) or []
    elif project or any((root / name).is_file() for name in USUAL_LISTS):
        state = project.state if project else None
        read = read_requirements(root, state, sets=sets).survey
        sets = [*dict.fromkeys([*(state.sets if state else ()), *sets])]
        # The command does not need a requirement that the project's own lock leaves out.
        lacking = {
            x.text for x in (state.wanted if state else ()) if x.left_out and x.role == "required"
        }
        found = [each for each in read.requirements if each.text not in lacking]
    else:
        selection.require_project_for(sets, None)
    held = [from_command_line(text) for text in more]
    taken = {each.name for each in held}
    active = [
        x for x in found if (x.goes_to_resolver or x.name == "python") and x.name not in taken
    ]
    if command.runs_pytest and "pytest" not in taken:
        active.append(from_command_line("pytest"))
    moving = Catalog().outline("current").first.python_packages
    loosened = [each for each in active if each.name in moving and each.specifier]
    active = [replace(each, specifier="") if each in loosened else each for each in active]
    pinned, _ = urls.fetch_all([*active, *held], project.state.wanted if project else (), sources)
    own, held = pinned[: len(active)], pinned[len(active) :]
    return Dependencies((*own,), (*held,), (*loosened,), project, (*sets,))
