"""A project's lock on disk: the folder jaxlock.d in its repository."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from jaxlock._util import cache, files, sealed, swap
from jaxlock.catalog import TARGETS
from jaxlock.credentials import has_secret
from jaxlock.errors import UsageError
from jaxlock.project.store import FOLDER, STATE, logins
from jaxlock.project.store.state import Project, State
from jaxlock.record import Record


def exists(root: Path) -> bool:
    return (root / FOLDER / STATE).is_file()


def read(root: Path) -> Project:
    """Read the project of a repository, given as its root or as its jaxlock.d."""
    root = root.parent if root.name == FOLDER else root
    if not exists(root):
        raise UsageError(f"{root} has no {FOLDER}/{STATE}", "Run `jaxlock init` there first.")
    state = sealed.read(State, root / FOLDER / STATE)
    known = (target for target in TARGETS if target in state.targets)
    return Project(state, {t: Record.read(root / FOLDER / f"record-{t}.json") for t in known})


def with_secrets(project: Project, root: Path) -> Project:
    """Return the project ready to fetch its URLs, with the secrets in the user's own files."""
    root = root.parent if root.name == FOLDER else root
    return replace(project, state=logins.restored(project.state, project.state.wanted, root))


@contextlib.contextmanager
def claimed(root: Path) -> Iterator[None]:
    """Keep other commands out of a project, and finish or undo a write that was killed."""
    with cache.folder_lock(root):
        swap.recover(root / FOLDER)
        if (root / FOLDER).is_symlink() or ((root / FOLDER).exists() and not exists(root)):
            message = f"{root / FOLDER} is not one of ours: it is a link, or has no {STATE}"
            raise UsageError(message, "Move it away, and try again.")
        yield


def write(root: Path, project: Project) -> None:
    """Replace the folder in one step, with no secret in it. The user's own files in it stay."""
    from jaxlock.project.store import render  # its imports are slow, and `install` only reads

    project = replace(project, state=logins.removed(project.state))
    solved = root / FOLDER / "pixi.lock"  # pixi copies the manifest's URLs into it
    if solved.is_file() and has_secret(files.read_text(solved)):
        solved.unlink()
    old = swap.contents(root / FOLDER)
    users = {name: data for name, data in old.items() if not render.is_generated(name)}
    texts = {STATE: sealed.dumps(project.state), **render.files(project)}
    swap.replace(root / FOLDER, {**users, **texts})
