"""A temporary copy of a repository, with some files changed, for the solver to read."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from jaxlock._util import cache
from jaxlock._util.console import say
from jaxlock.project.store import FOLDER
from jaxlock.run.request import IN_PROJECT

_LEFT_OUT = {FOLDER, IN_PROJECT, ".git", ".pixi", "__pycache__", "node_modules"}
#: Data is linked to and not copied: a file this large, or a folder of so many entries and no code.
_LARGE_FILE, _MANY_ENTRIES = 20 * 10**6, 1000
_NO_PRIVILEGE = 1314  # ERROR_PRIVILEGE_NOT_HELD of Windows


@contextlib.contextmanager
def edited_copy(root: Path, contents: Mapping[Path, bytes]) -> Iterator[Path]:
    """Yield the copy. Its other files are only links, so no command may run there."""
    with cache.scratch_dir() as scratch:
        copy = scratch / (root.name or "root")
        # Windows lets a user make links only in Developer Mode.
        _Copier(root, copy, sys.platform == "win32").folder(root)
        for path, content in contents.items():
            (own := copy / path.relative_to(root)).unlink(missing_ok=True)
            own.write_bytes(content)
            shutil.copymode(path, own)
        with contextlib.suppress(OSError):  # so that a path such as ../data still leads somewhere
            for sibling in (each for each in root.parent.iterdir() if each != root):
                (scratch / sibling.name).symlink_to(sibling)
        yield copy


class _Copier:
    def __init__(self, root: Path, copy: Path, copies_files: bool) -> None:
        self.root, self.copy, self.copies_files = root, copy, copies_files

    def place(self, path: Path) -> Path:
        return self.copy / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def link(self, path: Path, target: Path) -> None:
        try:
            self.place(path).symlink_to(target)
        except OSError as error:
            if getattr(error, "winerror", None) != _NO_PRIVILEGE:
                raise
            say(f"warning: the temporary copy lacks {path}, since a link needs Developer Mode")

    def folder(self, folder: Path) -> None:
        names = os.listdir(folder) if os.access(folder, os.R_OK | os.X_OK) else []
        is_environment = "pyvenv.cfg" in names or "conda-meta" in names
        if (is_environment and folder != self.root) or folder == cache.cache_dir():
            return
        if len(names) > _MANY_ENTRIES and folder != self.root and not _has_code(folder):
            self.link(folder, folder)
            return
        self.place(folder).mkdir()
        for path in (folder / name for name in names if name not in _LEFT_OUT):
            if path.is_symlink():
                self.link(path, self.place(Path(os.path.realpath(path))))
            elif path.is_dir():
                self.folder(path)
            elif path.is_file():
                self.file(path)

    def file(self, path: Path) -> None:
        if self.copies_files and path.stat().st_size <= _LARGE_FILE and os.access(path, os.R_OK):
            shutil.copy2(path, self.place(path))
        else:
            self.link(path, path)


def _has_code(folder: Path) -> bool:
    names = (name for _, _, own in os.walk(folder) for name in own)
    return any(name.lower().endswith((".py", ".pyi", ".ipynb")) for name in names)
