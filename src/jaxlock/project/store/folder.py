"""A project's lock on disk: the folder jaxlock.d in its repository."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from jaxlock._util import cache, files, sealed, signals, swap
from jaxlock.catalog import TARGETS
from jaxlock.credentials import has_secret
from jaxlock.errors import UsageError
from jaxlock.project.store import FOLDER, STATE, logins, optional
from jaxlock.project.store.state import Project, State
from jaxlock.record import Record

T = TypeVar("T")

_REPAIR = "Run `jaxlock init`, which repairs it and keeps the versions that it can still read."


def exists(root: Path) -> bool:
    return (root / FOLDER / STATE).is_file()


def is_ours(root: Path) -> bool:
    """Whether it has a lock, whole or damaged."""
    own = (STATE, "record-*.json", "requirements-cpu.txt")
    return any(any((root / FOLDER).glob(pattern)) for pattern in own)


def read(root: Path) -> Project:
    """Read the project of a repository, given as its root or as its jaxlock.d."""
    root = root.parent if root.name == FOLDER else root
    if not exists(root):
        tip = _REPAIR if is_ours(root) else "Run `jaxlock init` there first."
        raise UsageError(f"{root} has no {FOLDER}/{STATE}", tip)
    state = read_file(State, root / FOLDER / STATE)
    targets = [target for target in TARGETS if target in state.targets]
    records = {target: read_record(root, "record", target, state) for target in targets}
    with_sets = targets if any(state.sets.values()) else ()
    present = (t for t in with_sets if t == "cpu" or _path(root, optional.PREFIX, t).exists())
    return Project(
        state, records, {t: read_record(root, optional.PREFIX, t, state) for t in present}
    )


def _path(root: Path, kind: str, target: str) -> Path:
    return root / FOLDER / f"{kind}-{target}.json"


def read_file(kind: type[T], path: Path) -> T:
    try:
        return sealed.read(kind, path)
    except UsageError as error:
        if isinstance(error, sealed.NewerFormat):
            raise
        conflicted = path.is_file() and b"\n>>>>>>> " in path.read_bytes()
        raise UsageError(
            f"{path} has a merge conflict" if conflicted else str(error), _REPAIR
        ) from None


def read_record(root: Path, kind: str, target: str, state: State) -> Record:
    """Read one record. Raises unless it was solved for what the state asks."""
    record, terms = read_file(Record, path := _path(root, kind, target)), state.terms
    sets = state.sets.values() if kind == optional.PREFIX else ()
    asked = {each for listed in (terms.requirements, *sets) for each in listed if "://" not in each}
    found = record.line, record.target, record.request.python, record.request.cutoff
    if found != (terms.line, target, terms.python, terms.cutoff) or asked - {*record.request.pypi}:
        message = f"{path} belongs to another lock than {STATE}: it has {record.title}"
        raise UsageError(message, _REPAIR)
    return record


def with_secrets(project: Project, root: Path) -> Project:
    """Return the project ready to fetch its URLs, with the secrets in the user's own files."""
    root = root.parent if root.name == FOLDER else root
    return replace(project, state=logins.restored(project.state, project.state.wanted, root))


@contextlib.contextmanager
def claimed(root: Path) -> Iterator[None]:
    """Keep other commands out of a project, and finish or undo a write that was killed."""
    with cache.folder_lock(root):
        swap.recover(root / FOLDER)
        if (root / FOLDER).is_symlink() or ((root / FOLDER).exists() and not is_ours(root)):
            message = f"{root / FOLDER} is not one of ours: it is a link, or has no {STATE}"
            raise UsageError(message, "Move it away, and try again.")
        yield


def write(root: Path, project: Project, edited: Mapping[Path, bytes] = {}) -> None:
    """Replace the folder in one step. The `edited` files of the repository change with it."""
    remove_pixi_lock_with_a_secret(root)
    texts = contents(root, project)
    with signals.postponed(), contextlib.ExitStack() as stack:
        for path, content in edited.items():
            stack.enter_context(files.replacing(path, content))
        swap.replace(root / FOLDER, texts)


def remove_pixi_lock_with_a_secret(root: Path) -> None:
    """pixi copies the manifest's URLs into that file, which stays when the folder is replaced."""
    solved = root / FOLDER / "pixi.lock"
    if solved.is_file() and has_secret(files.read_text(solved)):
        solved.unlink()


def contents(root: Path, project: Project) -> dict[str, str | bytes]:
    """Return all that the folder is to hold, with no secret. The user's own files in it stay."""
    from jaxlock.project.store import render  # its imports are slow, and `install` only reads

    project = replace(project, state=logins.removed(project.state))
    old = swap.contents(root / FOLDER)
    users = {name: data for name, data in old.items() if not render.is_generated(name)}
    return {**users, STATE: sealed.dumps(project.state), **render.files(project)}
