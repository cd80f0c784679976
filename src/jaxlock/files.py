"""Reading, hashing and replacing files so that a kill never leaves half of one."""

import codecs
import contextlib
import errno
import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxlock.console import say
from jaxlock.errors import UsageError


def cache_dir() -> Path:
    if custom := os.environ.get("JAXLOCK_CACHE_DIR"):
        return Path(custom).absolute()
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(base or Path.home() / ".cache") / "jaxlock"


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder on the cache's disk, which has room and takes hard links.

    Each has a lock beside it, so those that a killed run left are known, and removed here.
    """
    folder = cache_dir() / "tmp" / os.urandom(6).hex()
    for other in folder.parent.glob("*.lock"):
        with contextlib.suppress(OSError), other.open("r+b") as file:
            _lock(file.fileno(), wait=False)
            _discard(other.with_suffix(""))
    with locked(folder.with_suffix(".lock"), "a temporary folder"):
        try:
            folder.mkdir()
            yield folder
        finally:
            _discard(folder)


def _discard(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(OSError):  # Windows cannot delete an open file
        folder.with_suffix(".lock").unlink()


def sha256(path: Path | str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def read_text(path: Path) -> str:
    """Text as editors and PowerShell save it: UTF-8 or UTF-16, with any line ending."""
    try:
        data = path.read_bytes()
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}", "Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text", "Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    return tomllib.loads(text)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return parse_toml(read_text(path))
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}", "Correct that line.") from None


def read_yaml(path: Path) -> Any:
    import yaml

    try:
        return yaml.load(read_text(path), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError as error:
        # The error's own text quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        line = f" at line {mark.line + 1}" if mark else ""
        raise UsageError(f"{path} is not valid YAML{line}", "Correct the file.") from None


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A name beside `path`. The file or folder made there becomes `path` if nothing goes wrong."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        yield draft
        os.replace(draft, path)
    finally:
        remove(draft)


def write_text(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_bytes(text.encode())


@contextlib.contextmanager
def locked(path: Path, what: str) -> Iterator[int]:
    """Hold an exclusive lock on a file, which its holder may delete, and yield the descriptor.

    A child that inherits the descriptor keeps the lock after this process is killed.
    """
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            if not _acquired(descriptor, wait=False):
                say(f"Waiting for another run that is using {what}")
                while not _acquired(descriptor, wait=True):
                    pass
            if path.exists() and os.path.samestat(path.stat(), os.fstat(descriptor)):
                yield descriptor
                return
        finally:
            os.close(descriptor)


def _acquired(descriptor: int, wait: bool) -> bool:
    try:
        _lock(descriptor, wait)
    except OSError as error:
        # Some cluster file systems have no locks at all, and must still be usable.
        return error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
    return True


def _lock(descriptor: int, wait: bool) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
