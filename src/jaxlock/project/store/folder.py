"""A project's lock on disk: the folder jaxlock.d in its repository."""

import contextlib
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from jaxlock._util import cache, files, replacement, sealed, swap, transaction
from jaxlock.errors import UsageError
from jaxlock.errors.credentials import has_secret
from jaxlock.patches import PatchError
from jaxlock.project.store import (
    FOLDER,
    PACKAGES,
    PATCHES,
    PYTHON,
    STATE,
    format_1,
    format_2,
    logins,
    patch_files,
)
from jaxlock.project.store.state import Project

_REPAIR = "Run `jaxlock init`, which repairs it and keeps the versions that it can still read."
_FORMATS = (format_2.FORMAT, format_2.FORMAT_WITH_PATCHES)
#: By root, the generated files of each claimed project, as its command has seen them.
_AS_READ: dict[Path, dict[Path, bytes]] = {}


def exists(root: Path) -> bool:
    return (root / FOLDER / STATE).is_file()


def is_ours(root: Path) -> bool:
    """Whether it has a lock, whole or damaged."""
    own = (STATE, PACKAGES, PYTHON, "record-*.json", "requirements-cpu.txt")
    return any(any((root / FOLDER).glob(pattern)) for pattern in own)


def open_project(root: Path, *, to_relock: bool = False) -> Project:
    """Return a repository's project, ready to fetch its URLs. Warns if its lock holds a secret.

    The secrets of those URLs are taken from the user's own files. A patch that differs from the
    lock is an error, unless the project is opened `to_relock` it.
    """
    stored = read(root)
    for patch in stored.patches:
        if not (patch.built or to_relock):
            raise patch_files.not_locked(patch)
    held_secret = logins.warn_if_held(stored.state)
    state = logins.restored(stored.state, stored.state.wanted, root)
    return replace(stored, state=state, held_secret=held_secret)


def read(root: Path) -> Project:
    """Return the project exactly as it is stored. Commands call `open_project`."""
    transaction.recover(root)
    if not exists(root):
        tip = _REPAIR if is_ours(root) else "Run `jaxlock init` there first."
        raise UsageError(f"{root} has no {FOLDER}/{STATE}", tip)
    try:
        return _read_any_format(root / FOLDER)
    except (sealed.NewerFormat, PatchError):
        raise
    except UsageError as error:
        ours = (x for x in sorted((root / FOLDER).iterdir()) if _is_of_the_lock(x.name))
        conflicted = next((x for x in ours if x.is_file() and _has_conflict(x)), None)
        problem = f"{conflicted} has a merge conflict" if conflicted else str(error)
        raise UsageError(problem, _REPAIR) from None


def _read_any_format(place: Path) -> Project:
    try:
        settings = json.loads(files.read_text(place / STATE))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{place / STATE} is not valid JSON: {error}", _REPAIR) from None
    number = settings.get("format") if isinstance(settings, dict) else None
    if number in _FORMATS:
        return format_2.read(place, settings)
    if type(number) is int and number > max(_FORMATS):
        message = f"{place / STATE} has format {number}, and this jaxlock reads formats 1 to 3"
        raise sealed.NewerFormat(message, "Upgrade jaxlock.")
    return format_1.read(place)


def _has_conflict(path: Path) -> bool:
    return b"\n>>>>>>> " in path.read_bytes()


def _is_of_the_lock(name: str) -> bool:
    return name in (STATE, PACKAGES, PYTHON) or bool(re.fullmatch(format_1.FILES, name))


def stale_exports(root: Path, project: Project) -> list[str]:
    """Return the paths in the repository of the exported files that differ from the lock.

    Those of format 1 are not judged, since an earlier jaxlock wrote them in its own way.
    """
    if project.format == 1 or not project.state.exports:
        return []
    now, new = _generated_files(root), _contents(root, project)

    def is_stale(path: Path) -> bool:
        one, other = (x.get(path, b"").replace(b"\r\n", b"\n") for x in (now, new))
        return one != other and not _is_of_the_lock(path.name) and path.parent.name != PATCHES

    return [x.relative_to(root).as_posix() for x in sorted({*now, *new}) if is_stale(x)]


def _contents(root: Path, project: Project) -> dict[Path, bytes]:
    """Return what each file of the lock and of its exports should hold."""
    project = replace(project, state=logins.removed(project.state))
    lock = format_2.texts(project)
    # Reading it back keeps out a lock that would not open, and makes the exports reproducible.
    stored, texts = format_2.from_texts(lock, project.patches), dict[str, str | bytes](lock)
    texts |= patch_files.texts(stored.patches)
    if stored.state.exports:
        from jaxlock.project.store import exports  # its imports are slow

        texts |= exports.files(stored)
    return {root / FOLDER / name: swap.as_bytes(text) for name, text in texts.items()}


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
    new, now = _contents(root, project), _generated_files(root)
    old = _AS_READ.get(root, now)
    # pixi and pip do not read the journal, so a file comes before any that names it and goes after.
    paths = sorted({**new, **old, **now}, key=lambda path: (path not in new, path in old))
    paths = [path for path in paths if path in new or not patch_files.is_users_own(path, now)]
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
        _AS_READ[root] = {path: now[path] for path in now if path not in paths} | new
    pixi = root / FOLDER / "pixi.toml"
    _remove_pixi_lock(root, is_orphan=pixi in old and pixi not in new)
    _remove_bytecode(path for path in old if path not in new and path.suffix == ".py")


def _remove_bytecode(deleted: Iterable[Path]) -> None:
    """pixi has run these files, and their bytecode would keep their folders."""
    for path in deleted:
        with contextlib.suppress(OSError):
            for compiled in (cached := path.with_name("__pycache__")).glob(f"{path.stem}.*.pyc"):
                compiled.unlink()
            cached.rmdir()
            path.parent.rmdir()


def _remove_pixi_lock(root: Path, *, is_orphan: bool) -> None:
    """Delete it if it has a secret from the manifest's URLs, or if git no longer ignores it."""
    solved = root / FOLDER / "pixi.lock"
    if solved.is_file() and (
        is_orphan or has_secret(files.decoded(solved.read_bytes(), "replace"))
    ):
        solved.unlink()


def _link_on_the_way(root: Path, path: Path) -> Path | None:
    return next((x for x in (path, *path.parents) if root in x.parents and x.is_symlink()), None)


def _generated_files(root: Path) -> dict[Path, bytes]:
    """Return the content of each file in the folder that jaxlock wrote, which is never a link."""
    place = root / FOLDER
    paths = [path for path in place.glob("*") if _is_of_the_lock(path.name)]
    paths += patch_files.paths(place)
    if _may_have_exports(place):
        from jaxlock.project.store import exports

        for parent, folders, names in os.walk(place):
            folders[:] = [name for name in folders if name not in swap.UNTRACKED]
            there = (Path(parent, name) for name in names)
            paths += (x for x in there if exports.is_generated(x.relative_to(place).as_posix()))
    return {path: path.read_bytes() for path in paths if replacement.is_plain(path)}


def _may_have_exports(place: Path) -> bool:
    """Return False if the project lists none, so that a file with such a name is the user's."""
    with contextlib.suppress(UsageError, ValueError, LookupError, TypeError, RecursionError):
        settings = json.loads(files.read_text(place / STATE))
        return settings["format"] not in _FORMATS or "exports" in settings
    return True
