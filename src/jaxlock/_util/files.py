"""Reading, hashing and replacing files so that a kill never leaves half of one."""

import base64
import contextlib
import glob
import hashlib
import io
import json
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from jaxlock.errors import UsageError


def sha256(path: Path | str) -> str:
    with open(path, "rb") as file:
        return stream_sha256(file)


def stream_sha256(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while block := file.read(2**20):
        digest.update(block)
    return digest.hexdigest()


def state(found: os.stat_result) -> str:
    """Return a text that changes when a file is written to or replaced, but not when linked."""
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ino}"


def as_in_record(sha256: str) -> str:
    """Return a SHA-256, given in hexadecimal, as a wheel's RECORD spells it."""
    return "sha256=" + base64.urlsafe_b64encode(bytes.fromhex(sha256)).decode().rstrip("=")


def record_row(path: str, content: bytes) -> str:
    """Return a file's row in a wheel's RECORD, without the line end."""
    return f"{path},{as_in_record(hashlib.sha256(content).hexdigest())},{len(content)}"


def decoded(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a byte order mark, and unify line ends."""
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors).read()


def read_text(path: Path) -> str:
    try:
        return decoded(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}", "Check the path.") from None
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text", "Save it as UTF-8.") from None


def parse_toml(text: str) -> dict[str, Any]:
    """Parse TOML, or raise ValueError."""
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
    """Delete a file, a link or a folder, read-only subfolders included. No link is followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except OSError:
        with contextlib.suppress(OSError):
            _allow_deleting(path)
        shutil.rmtree(path, ignore_errors=True)  # as much as possible, before any error is raised
    if path.exists():
        shutil.rmtree(path)


def _allow_deleting(folder: Path) -> None:
    """Make the folders writable. Files change only on Windows, as hard links share a mode."""
    folder.chmod(stat.S_IRWXU)
    for path in folder.iterdir():
        found = path.lstat()
        is_link = stat.S_ISLNK(found.st_mode) or bool(getattr(found, "st_reparse_tag", 0))
        if stat.S_ISDIR(found.st_mode) and not is_link:
            with contextlib.suppress(OSError):  # it is another user's
                _allow_deleting(path)
        elif sys.platform == "win32" and not is_link:
            path.chmod(stat.S_IWRITE)


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        yield temporary
        os.replace(temporary, path)
    finally:
        remove(temporary)


def executable(mode: int) -> int:
    """Return a file's mode with execute permission for everyone who may read it."""
    pairs = (stat.S_IRUSR, stat.S_IXUSR), (stat.S_IRGRP, stat.S_IXGRP), (stat.S_IROTH, stat.S_IXOTH)
    return mode | sum(run for read, run in pairs if mode & read)


def remove_staged(path: Path) -> None:
    """Remove the temporary files of killed `staged` calls. The caller must hold a lock."""
    for temporary in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.part"):
        remove(temporary)


def write_bytes(path: Path, content: bytes, mode: int | None = None) -> None:
    """Replace a file in one step. A user's own files need `transaction`, which can undo that."""
    with staged(path) as temporary:
        temporary.write_bytes(content)
        if mode is not None:
            temporary.chmod(mode)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())
