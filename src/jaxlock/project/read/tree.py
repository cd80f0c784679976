"""The files of a repository that are its own, and their text."""

import os
from collections.abc import Iterator
from pathlib import Path

from jaxlock._util import files
from jaxlock.errors import UsageError
from jaxlock.project.store import FOLDER

_FOREIGN = {"site-packages", "dist-packages", "node_modules", "__pycache__", FOLDER}
_LARGEST_MB = 100


def walk(root: Path) -> Iterator[Path]:
    """Yield the plain files in order, skipping environments, hidden folders and linked ones."""
    for parent, folders, names in os.walk(root):
        if parent != str(root) and ("pyvenv.cfg" in names or "conda-meta" in folders):
            folders.clear()
            continue
        built = {"build"} if "setup.py" in names or "pyproject.toml" in names else set()
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _FOREIGN | built)
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("._"))
        yield from filter(os.path.isfile, paths)


def text(path: Path) -> str:
    """Return a file's text. A byte of a legacy code page becomes the replacement character."""
    try:
        if path.stat().st_size > _LARGEST_MB * 2**20:
            raise UsageError(f"{path.name} is larger than {_LARGEST_MB} MB")
        content = files.decoded(path.read_bytes(), "replace")
    except OSError as error:
        raise UsageError(f"cannot read {path.name}: {error.strerror}") from None
    if "\0" in content:
        raise UsageError(f"{path.name} is not text")
    return content


def source(path: Path) -> str:
    """Return a Python file's text. Such a byte may be a letter of a name, so it has to stay one."""
    return text(path).replace("\N{REPLACEMENT CHARACTER}", "_")


def shown(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()


def line_of(text: str, *clues: str) -> int | None:
    """Return the line number of the first clue that is there, for parsers that keep none."""
    found = (text.find(clue) for clue in clues)
    return next((text.count("\n", 0, position) + 1 for position in found if position >= 0), None)


def unreadable(path: Path, root: Path, why: object) -> UsageError:
    tip = "Correct the file, or name the files to read with -r."
    return UsageError(f"cannot read the dependencies in {shown(path, root)}: {why}", tip)
