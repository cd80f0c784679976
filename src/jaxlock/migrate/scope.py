"""The files that a migration may change, and the repository that they are in."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from jaxlock._util import places, transaction
from jaxlock.errors import UsageError
from jaxlock.project.read import tree
from jaxlock.project.store import FOLDER, USUAL_LISTS, find_root


class Scope:
    def __init__(self, paths: Sequence[Path]) -> None:
        """With no path, it is the project that we are in, or else the current folder."""
        given = [Path(os.path.abspath(x)) for x in paths] or [Path(find_root() or Path.cwd())]
        if missing := [path for path in given if not (path.is_dir() or path.is_file())]:
            raise UsageError(f"{missing[0]} is not a file or folder", "Check the path.")
        # A link to a folder was named on purpose. One to a file may have come from a shell's `*`.
        self.paths = [x.resolve() if x.is_dir() else x.parent.resolve() / x.name for x in given]
        common = Path(os.path.commonpath([x if x.is_dir() else x.parent for x in self.paths]))
        self.root = _repository(common, any(path.is_absolute() for path in paths))
        self.walk = tree.Walk(self.root)
        every = (self.walk.files(x) if x.is_dir() else [x] for x in self.paths)
        self.files = [*dict.fromkeys(path for paths in every for path in paths)]
        self.journal_folder = _journal_folder(self.root, common)
        below = [path.parent for path in self.files if path.name == places.JOURNAL]
        for folder in dict.fromkeys([self.journal_folder, self.root, common, *below]):
            transaction.recover(folder)
        self.files = [
            *filter(os.path.exists, self.files)
        ]  # less the temporary files of a killed write

    def hard_linked_outside(self, paths: Iterable[Path]) -> list[Path]:
        """Return those files that have another name which is not within the given paths."""
        if not (linked := [path for path in paths if path.stat().st_nlink > 1]):
            return []
        inside = filter(self.contains, {path.resolve() for path in (*self.files, *linked)})
        names = Counter(_inode(path) for path in inside if path.exists())
        return [path for path in linked if names[_inode(path)] < path.stat().st_nlink]

    def contains(self, path: Path) -> bool:
        """Whether a file, with its links followed, lies within the given paths."""
        real = os.path.realpath(path) + os.sep
        return any(real.startswith(os.path.join(each, "")) for each in self.paths)

    def code(self) -> Iterator[Path]:
        return (path for path in self.files if tree.is_code(path, is_named=path in self.paths))

    def name(self, path: Path) -> str:
        return tree.shown(path, self.root)


def _inode(path: Path) -> tuple[int, int]:
    found = path.stat()
    return found.st_dev, found.st_ino


def _journal_folder(root: Path, common: Path) -> Path:
    """Return the project or git's top folder, where a command anywhere below finds a journal."""
    tops = (x for x in (root, *root.parents) if (x / FOLDER).is_dir() or (x / ".git").exists())
    return next((x for x in (next(tops, root), root) if os.access(x, os.W_OK)), common)


def _repository(folder: Path, is_absolute: bool) -> Path:
    """Return the project around a folder, or else what looks like its repository's top."""
    if project := find_root(str(folder)):
        return Path(project)
    here = Path.cwd()
    upward = [each for each in (folder, *folder.parents) if each.is_relative_to(here)] or [folder]
    signs = (FOLDER, ".git", *USUAL_LISTS)
    tops = (each for each in upward if any((each / sign).exists() for sign in signs))
    return next(tops, folder if is_absolute else upward[-1])
