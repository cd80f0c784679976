"""A project's lock on disk: the folder jaxlock.d in its repository."""

import contextlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from jaxlock._util import cache, files, replacement, sealed, swap, transaction
from jaxlock.catalog import TARGETS, environment_name
from jaxlock.errors import UsageError
from jaxlock.errors.credentials import has_secret
from jaxlock.project.store import FOLDER, STATE, logins, optional
from jaxlock.project.store.state import Project, State
from jaxlock.record import Record

T = TypeVar("T")

_REPAIR = "Run `jaxlock init`, which repairs it and keeps the versions that it can still read."
#: By root, the generated files of each claimed project, as its command has seen them.
_AS_READ: dict[Path, dict[Path, bytes]] = {}


def exists(root: Path) -> bool:
    return (root / FOLDER / STATE).is_file()


def is_ours(root: Path) -> bool:
    """Whether it has a lock, whole or damaged."""
    own = (STATE, "record-*.json", "requirements-cpu.txt")
    return any(any((root / FOLDER).glob(pattern)) for pattern in own)


def open_project(root: Path) -> Project:
    """Return a repository's project, ready to fetch its URLs. Warns if its lock holds a secret.

    The secrets of those URLs are taken from the user's own files.
    """
    stored = read(root)
    held_secret = logins.warn_if_held(stored.state)
    state = logins.restored(stored.state, stored.state.wanted, root)
    return replace(stored, state=state, held_secret=held_secret)


def read(root: Path) -> Project:
    """Return the project exactly as it is stored. Commands call `open_project`."""
    transaction.recover(root)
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


@contextlib.contextmanager
def claimed(root: Path) -> Iterator[None]:
    """Keep other commands out of a project, and undo a write that was killed.

    Commands with another cache, git and editors are not kept out, so `write` refuses if the lock
    has changed since this began. With nothing to undo, the project may be read-only.
    """
    with cache.folder_lock(root):
        transaction.recover(root)
        if swap.was_cut_short(root / FOLDER):  # an older jaxlock was killed while it wrote
            swap.recover(root / FOLDER)
        if (root / FOLDER).is_symlink() or ((root / FOLDER).exists() and not is_ours(root)):
            message = f"{root / FOLDER} was not made by jaxlock: it is a link, or has no {STATE}"
            raise UsageError(message, "Move it away, and try again.")
        _AS_READ[root] = _generated_files(root)
        try:
            yield
        finally:
            del _AS_READ[root]


def write(
    root: Path,
    project: Project,
    edited: transaction.Changes | None = None,
    detach: Collection[Path] = (),
) -> None:
    """Write the lock and the `edited` files of the repository, all of them or none.

    Only generated files are touched, so whatever else lies in the folder stays as it is.
    `detach` is as for `transaction.commit`.
    """
    from jaxlock.project.store import render  # its imports are slow, and `install` only reads

    project = replace(project, state=logins.removed(project.state))
    texts = {**render.files(project), STATE: sealed.dumps(project.state)}
    new = {root / FOLDER / name: swap.as_bytes(text) for name, text in texts.items()}
    now = _generated_files(root)
    old = _AS_READ.get(root, now)
    # pixi and pip do not read the journal, so a file comes before any that names it and goes after.
    paths = sorted({**new, **old, **now}, key=lambda path: (path not in new, path in old))
    changes = {path: (old.get(path), new.get(path)) for path in paths}
    for path in paths:
        if link := _link_on_the_way(root, path):
            if replacement.content(path) == new.get(path):
                del changes[path]
                continue
            message = f"nothing was written: {link} is a link, and jaxlock writes its lock there"
            raise UsageError(message, "Delete the link or put a copy in its place, and try again.")
    transaction.commit(root, {**changes, **(edited or {})}, detach)
    if root in _AS_READ:
        _AS_READ[root] = new
    _remove_pixi_lock_with_a_secret(root)
    _remove_bytecode(path for path in old if path not in new and path.suffix == ".py")


def _remove_bytecode(deleted: Iterable[Path]) -> None:
    """pixi has run these files, and their bytecode would keep their folders."""
    for path in deleted:
        with contextlib.suppress(OSError):
            for compiled in (cached := path.with_name("__pycache__")).glob(f"{path.stem}.*.pyc"):
                compiled.unlink()
            cached.rmdir()
            path.parent.rmdir()


def _remove_pixi_lock_with_a_secret(root: Path) -> None:
    """pixi copies the manifest's URLs into that file."""
    solved = root / FOLDER / "pixi.lock"
    if solved.is_file() and has_secret(files.decoded(solved.read_bytes(), "replace")):
        solved.unlink()


def _link_on_the_way(root: Path, path: Path) -> Path | None:
    return next((x for x in (path, *path.parents) if root in x.parents and x.is_symlink()), None)


def _generated_files(root: Path) -> dict[Path, bytes]:
    """Return the content of each file in the folder that jaxlock wrote, which is never a link."""
    from jaxlock.project.store import render

    found = {}
    for parent, folders, names in os.walk(root / FOLDER):
        folders[:] = [name for name in folders if name not in swap.UNTRACKED]
        for path in (Path(parent, name) for name in names):
            name = path.relative_to(root / FOLDER).as_posix()
            if render.is_generated(name) and _is_of_a_target(name) and replacement.is_plain(path):
                found[path] = path.read_bytes()
    return found


def _is_of_a_target(name: str) -> bool:
    """Return False for a name that only looks generated, such as requirements-dev.txt."""
    found = re.fullmatch(rf"(?:requirements|record|{optional.PREFIX})-(\w+)\.\w+", name)
    return not found or found[1] in (*TARGETS, *map(environment_name, TARGETS), "unhashed")
