"""The files of a repository that are its own, and their text."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from jaxlock._util import files
from jaxlock.errors import UsageError
from jaxlock.project.store import FOLDER

_FOREIGN = {"site-packages", "dist-packages", "node_modules", "__pycache__", FOLDER}
_LARGEST_MB = 100


def walk(root: Path, unread: list[str] | None = None) -> Iterator[Path]:
    """Yield the plain files in order, skipping environments and hidden folders.

    A linked folder is read once, if it has Python files near its top: it may well be a data set.
    A note on each folder that is skipped for another reason goes into `unread`.
    """
    notes = [] if unread is None else unread
    tops, seen = [root], set[str]()

    def failed(error: OSError) -> None:
        notes.append(f"{shown(Path(error.filename), root)}/ was not read: {error.strerror}")

    for top in tops:
        real = Path(os.path.realpath(top))
        if top != root and (str(real) in seen or root.resolve().is_relative_to(real)):
            continue
        if top != root and not _has_python(top):
            notes.append(
                f"{shown(top, root)}/ was not read: it is a link, with no code near its top"
            )
            continue
        for parent, folders, names in os.walk(top, onerror=failed):
            is_environment = "pyvenv.cfg" in names or "conda-meta" in folders
            if (is_environment and parent != str(root)) or os.path.realpath(parent) in seen:
                folders.clear()
                continue
            seen.add(os.path.realpath(parent))
            built = {"build"} if "setup.py" in names or "pyproject.toml" in names else set()
            folders[:] = sorted(f for f in folders if f[0] != "." and f not in _FOREIGN | built)
            tops += filter(os.path.islink, (Path(parent, name) for name in folders))
            paths = (Path(parent, name) for name in sorted(names) if not name.startswith("._"))
            yield from filter(os.path.isfile, paths)


def _has_python(folder: Path) -> bool:
    nearest = [folder]
    for each in itertools.islice(nearest, 100):
        with contextlib.suppress(OSError), os.scandir(each) as entries:
            for entry in itertools.islice(entries, 500):
                if entry.name.endswith((".py", ".ipynb", "requirements.txt", "pyvenv.cfg")):
                    return True
                nearest += [Path(entry)] if entry.is_dir(follow_symlinks=False) else []
    return False


def text(path: Path) -> str:
    """Return a file's text. A byte of a legacy code page becomes the replacement character."""
    try:
        require_small(path)
        content = files.decoded(path.read_bytes(), "replace")
    except OSError as error:
        raise UsageError(f"cannot read {path.name}: {error.strerror}") from None
    if "\0" in content:
        raise UsageError(f"{path.name} is not text")
    return content


def require_small(path: Path) -> None:
    if path.stat().st_size > _LARGEST_MB * 2**20:
        raise UsageError(f"{path.name} is larger than {_LARGEST_MB} MB")


def require_no_conflict(text: str, file: str) -> None:
    """Raise if git has left the marks of a merge conflict in a file."""
    if mark := re.search(r"(?m)^(<{7}|>{7})( \S|$)", text):
        line = text.count("\n", 0, mark.start()) + 1
        raise UsageError(f"{file}:{line} has a merge conflict", "Resolve it, and try again.")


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
    tip = getattr(why, "tip", "") or "Correct the file, or name the files to read with -r."
    return UsageError(f"cannot read the dependencies in {shown(path, root)}: {why}", tip)
