"""Decides which lock a command means: a project's, a bundle's, a folder's own or a line's."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlock._util.console import say
from jaxlock.catalog import Catalog, full_target
from jaxlock.environment import RECORD_COPY, Environment
from jaxlock.errors import UsageError
from jaxlock.project.store import FOLDER
from jaxlock.record import Record

# These are slow to import, and `verify` and most installs need neither.
if TYPE_CHECKING:
    from jaxlock.hardware import Machine
    from jaxlock.project.store.state import Project

Selection = tuple[Record, str]
"""A lock, and the reason to show for it."""


def open_project(named: str | None, *, or_here: bool = False) -> "Project | None":
    """Return the named project or, with `or_here`, the current folder's if it has one."""
    if not named and not (or_here and os.path.isdir(FOLDER)):
        return None
    from jaxlock.project.store import folder, logins

    root = Path(named or ".").expanduser()
    stored = folder.read(root)
    if logins.held_by(stored.state):
        say(f"warning: {logins.STILL_STORED}")
    return folder.with_secrets(stored, root)


def to_export(project: "Project | None", line: str, target: str) -> Record:
    if not project:
        return Catalog().record(line, target)
    if project.state.addresses:
        say(f"warning: {', '.join(project.state.addresses)} have no hash, and are not included")
    return project.record(target)


def to_verify(env: Environment, line: str | None, target: str | None) -> Record:
    """Return the project's record for an environment that pixi made in one, else the nearest."""
    from jaxlock.verify import find_record

    workspace = env.prefix.parent.parent.parent  # of .pixi/envs/NAME
    if workspace.name != FOLDER or line:
        return find_record(env, Catalog(), line, target)
    from jaxlock.project.store import folder

    return folder.read(workspace).record(target or env.prefix.name.replace("default", "cpu"))


def of_bundle(record: Record, line: str | None, target: str | None) -> Selection:
    if not _matches(record, line, target):
        raise UsageError(f"the bundle holds {record.title}", "Drop --line and --target.")
    return record, "the bundle's"


def of_project(
    project: "Project", target: str | None, prefix: Path, machine: "Machine"
) -> Selection:
    """Take the named target, the one that is installed, the project's own, or the machine's."""
    from jaxlock import choose

    if target is not None and target != "auto":
        return project.record(target), "the project's lock, as asked"
    if (copy := prefix / RECORD_COPY).exists():
        return project.record(Record.read(copy).target), "the project's lock"
    line, asked = project.state.terms.line, project.state.target or ""
    wants_gpu = machine.gpus and asked.startswith("cuda")
    if wants_gpu and not choose.obstacle(machine, line, asked, Catalog()):
        return project.record(asked), "the project's lock, with the target that it asks for"
    choice = choose.choose(machine, line, Catalog())
    return project.record(choice.target), f"the project's lock; {choice.reason}"


def of_line(line: str | None, target: str | None, prefix: Path, machine: "Machine") -> Selection:
    """Take the lock that is installed if it is the one asked for, and else one that we ship."""
    from jaxlock import choose

    if (copy := prefix / RECORD_COPY).exists() and _matches(own := Record.read(copy), line, target):
        return own, "the folder's own lock"
    catalog = Catalog()
    line = catalog.line(line or "current")
    if target is None or target == "auto":
        choice = choose.choose(machine, line, catalog)
        return catalog.record(line, choice.target), choice.reason
    record = catalog.record(line, target)
    if machine.gpus and (problem := choose.obstacle(machine, line, record.target, catalog)):
        say(f"warning: it will not run on this machine's GPU: {problem}")
    return record, "as asked"


def _matches(record: Record, line: str | None, target: str | None) -> bool:
    asked = Catalog().line("current") if line == "current" else line
    same_line = not asked or f"{record.line}.".startswith(f"{asked}.")
    return same_line and full_target(target or "auto") in ("auto", record.target)
