"""A real copy of a repository, in which a trial runs where the system cannot give it a view."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from jaxlock._util import cache, places
from jaxlock._util.console import size
from jaxlock.errors import UsageError

_LEFT_OUT = {".git", ".pixi", places.PROJECT_ENVIRONMENTS, "__pycache__", "node_modules"}
MOST_BYTES = 5 * 10**9


def copy_repository(root: Path, copy: Path, is_shared: Callable[[str], bool]) -> None:
    """Copy the files, and what the links lead to. Only a path that `is_shared` becomes a link."""
    entries, total = [], 0
    for path in _entries(root, is_shared, frozenset()):
        entries.append(path)
        total += path.stat().st_size if path.is_file() and not _shared(path, is_shared) else 0
        if total > MOST_BYTES:
            raise UsageError(
                f"on this system the command runs in a copy of {root}, "
                f"which is too large to copy (over {size(MOST_BYTES)})",
                "Give --allow-write PATH for its data, which is then neither copied nor protected.",
            )
    copy.mkdir(parents=True)
    for path in entries:
        place = copy / path.relative_to(root)
        if _shared(path, is_shared):
            place.symlink_to(path, path.is_dir())
        elif path.is_dir():
            place.mkdir()
        else:
            shutil.copy2(path, place)


def _shared(path: Path, is_shared: Callable[[str], bool]) -> bool:
    return is_shared(os.path.realpath(path))


def _entries(
    folder: Path, is_shared: Callable[[str], bool], above: frozenset[Path]
) -> Iterator[Path]:
    """Yield the readable files and folders, less environments and links that lead back up."""
    above |= {folder.resolve()}
    for path in sorted(folder.iterdir()):
        if path.name in _LEFT_OUT or not os.access(path, os.R_OK):
            continue
        if path.is_file() or _shared(path, is_shared):
            yield path
        elif path.is_dir() and not _is_passed_over(path, above):
            yield path
            yield from _entries(path, is_shared, above)


def _is_passed_over(folder: Path, above: frozenset[Path]) -> bool:
    real = folder.resolve()
    if real == cache.cache_dir().resolve() or any(each.is_relative_to(real) for each in above):
        return True
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").is_dir()
    return is_environment or not os.access(folder, os.X_OK)
