"""The files of a repository that are its own, and their text."""

import codecs
import os
from collections.abc import Iterator
from pathlib import Path

from jaxlock.errors import UsageError

#: Not an identifier, so that no build tool takes it for a package.
OURS = "jaxlock.d"
_FOREIGN = {"site-packages", "dist-packages", "node_modules", "__pycache__", OURS}
_LARGEST = 100 << 20


def walk(root: Path) -> Iterator[Path]:
    """Plain files, in order. Environments, hidden folders and links to folders are passed by."""
    for parent, folders, names in os.walk(root):
        if parent != str(root) and ("pyvenv.cfg" in names or "conda-meta" in folders):
            folders.clear()
            continue
        built = {"build"} if "setup.py" in names or "pyproject.toml" in names else set()
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _FOREIGN | built)
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("._"))
        yield from filter(os.path.isfile, paths)


def text(path: Path) -> str:
    """However it was saved: UTF-8, UTF-16 or UTF-32 with or without a mark, or a code page."""
    try:
        if path.stat().st_size > _LARGEST:
            raise UsageError(f"{path.name} is larger than {_LARGEST >> 20} MB")
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path.name}: {error.strerror}") from None
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    else:
        encoding = "utf-8-sig"
    try:
        found = data.decode(encoding)
    except UnicodeDecodeError:
        found = data.removeprefix(codecs.BOM_UTF8).decode("latin-1")
    if "\0" in found:
        raise UsageError(f"{path.name} is not text")
    return found.replace("\r\n", "\n").replace("\r", "\n") if "\r" in found else found


def shown(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()


def line_of(text: str, *clues: str) -> int | None:
    """For formats whose parser keeps no lines: where the first clue that is there stands."""
    found = (text.find(clue) for clue in clues)
    return next((text.count("\n", 0, position) + 1 for position in found if position >= 0), None)


def unreadable(path: Path, root: Path, why: object) -> UsageError:
    return UsageError(
        f"cannot read the dependencies in {shown(path, root)}: {why}",
        "Correct the file, or name the files to read with -r.",
    )
