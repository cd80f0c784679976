"""Shows which entries of the cache jaxlock made. Nothing else there is counted or deleted.

The cache may share its folder with the user's own files, so a name proves nothing. An entry is ours
only if it has a name that we give and also holds what we, uv or rattler put under such a name.
"""

import json
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from jaxlock._util import cache, files, places
from jaxlock._util.usage import RUNNING
from jaxlock.catalog.recipe import Shelf
from jaxlock.environment import INSTALLING, RECORD_COPY
from jaxlock.project.store import FOLDER

_RELEASE = r"\d+(\.\d+)+"
_PACKAGE_FILE = re.compile(r"(.+\.(?:whl|conda|tar\.bz2|tar\.gz|zip))(\.part|\.lock)?")
#: What `files.staged` leaves if it is killed.
_STAGED = re.compile(r"\.(.+)\.[0-9a-f]{8}\.part")


class Kind(NamedTuple):
    path: str
    """From the part's folder, with a regular expression for each name."""
    proof: Callable[[Path], object]
    """Returns something true if what is there is ours. It may raise if it is not."""


class Part:
    def __init__(self, holds: str, *kinds: Kind) -> None:
        self.holds, self.kinds = holds, kinds


def _hex(digits: int) -> str:
    return f"[0-9a-f]{{{digits}}}"


def _head(path: Path) -> bytes:
    if not path.is_file():  # opening a named pipe would wait for ever
        raise FileNotFoundError(path)
    with path.open("rb") as file:
        return file.read(4096)


def _is_empty(path: Path) -> bool:
    return not _head(path)


def _has(*patterns: str) -> Callable[[Path], bool]:
    return lambda folder: any(any(folder.glob(pattern)) for pattern in patterns)


def _is_sealed(path: Path) -> object:
    return re.match(rb'\{\s*"format": \d+,\s*"digest": "sha256:[0-9a-f]{64}"', _head(path))


def _holds_only_sealed(folder: Path) -> bool:
    """Whether each file in it is one of our JSON documents, a temporary file or empty."""
    return all(_STAGED.fullmatch(x.name) or _is_empty(x) or _is_sealed(x) for x in folder.iterdir())


def _is_download(folder: Path) -> bool:
    """Whether each file has the hash in the folder's name, or has a download's lock file."""

    def is_ours(path: Path) -> bool:
        if _STAGED.fullmatch(path.name):
            return True
        if path.is_symlink():  # into a shared cache
            return path.readlink().parts[-3:] == path.parts[-3:]
        named = _PACKAGE_FILE.fullmatch(path.name)
        if named and (lock := folder / f"{named[1]}.lock").exists():
            return path.is_file() and _is_empty(lock)
        return path.is_file() and files.sha256(path).startswith(folder.name)

    return any(folder.iterdir()) and all(map(is_ours, folder.iterdir()))


def _is_conda_package(path: Path) -> bool:
    """Whether rattler unpacked it. Its lock file has an 8-byte count and the package's hash."""
    folder = path.with_name(path.name.removesuffix(".lock"))
    lock = _head(folder.with_name(f"{folder.name}.lock"))
    return (len(lock) == 40 and lock.startswith(bytes(4))) or (folder / "info/index.json").is_file()


def _is_repodata(path: Path) -> bool:
    """Whether it is rattler's copy of a channel's index, judging by the header kept with it."""
    stem = path.name.partition(".")[0]
    heads = (path.with_name(f"{stem}.{end}") for end in ("info.json", "shards-cache-v1"))
    return any(x.is_file() and re.search(rb"repodata|^SHARD-CACHE", _head(x)) for x in heads)


def _is_bytecode(path: Path) -> bool:
    if not _head(path).startswith(b"PK"):
        return False
    with zipfile.ZipFile(path) as archive:
        return all("__pycache__/" in name for name in archive.namelist())


def _is_scan(path: Path) -> bool:
    return _head(path)[:1] == b"[" and all(type(x) is list for x in json.loads(path.read_bytes()))


def _is_in_uvs_cache(path: Path) -> bool:
    tag = cache.location() / places.UV_CACHE / "CACHEDIR.TAG"
    return _head(tag).startswith(b"Signature: 8a477f59")


def _is_uv_bucket(folder: Path) -> bool:
    has_entries = _has("**/*.rkyv", "**/*.http", "**/*.rev", "**/*.msgpack")
    return _is_in_uvs_cache(folder) and has_entries(folder)


def _is_script_project(folder: Path) -> bool:
    """Whether the folder has a lock, or only the copy of a script that could not be locked."""
    copies = (x.is_file() and b"# /// script" in x.read_bytes() for x in folder.iterdir())
    return (folder / FOLDER).is_dir() or all(copies)


_is_environment = _has(RECORD_COPY.as_posix(), INSTALLING, RUNNING)
_is_project = _has(f"{places.PROJECT_ENVIRONMENTS}/{places.GENERATIONS}/.*.lock")

UNPACKED_WHEEL = Kind(r"archive-v\d+/[\w-]{16,}", _has("*.dist-info/RECORD"))
WHEEL_STAMP = Kind(f"unpacked/{_hex(32)}", lambda x: re.fullmatch(rb"([\w.-]+ \d\S*)?", _head(x)))
RECEIPT = Kind(rf"receipts/{_hex(32)}\.json", _is_sealed)

#: By folder, what it holds and the kinds of its entries.
PARTS = {
    places.UV_CACHE: Part(
        "unpacked wheels and index pages",
        WHEEL_STAMP,
        RECEIPT,
        UNPACKED_WHEEL,
        Kind(f"fetching/{_hex(32)}", _is_empty),
        Kind(r"(simple|wheels|sdists)-v\d+/(pypi|index|url|path|git|editable)", _is_uv_bucket),
        Kind(rf"interpreter-v\d+/{_hex(16)}", _is_uv_bucket),
        Kind(r"flat-index-v\d+/html", _is_uv_bucket),
        Kind(rf"git-v\d+/(db|checkouts|locks)/{_hex(16)}", _is_in_uvs_cache),
        Kind(r"builds-v\d+/\.tmp\w{6}", _is_in_uvs_cache),
        Kind(r"\.tmp\w{6}", _is_in_uvs_cache),
    ),
    places.CONDA_CACHE: Part("unpacked conda packages", Kind(".+-.+-.+", _is_conda_package)),
    places.CACHED_DOWNLOADS: Part("downloads", Kind(_hex(32), _is_download)),
    places.CACHED_BYTECODE: Part(
        "compiled modules", Kind(rf"\S+ \S+ {_hex(16)} \S+\.zip", _is_bytecode)
    ),
    places.CACHED_METADATA: Part(
        "the requirements of releases, and the JAX names that they use",
        Kind(rf"{_hex(64)}\.txt", lambda path: b"metadata-version:" in _head(path).lower()),
        Kind(rf"{_hex(64)}\.json", _is_scan),
        Kind(rf"repodata/{_hex(8)}\.(json|info\.json|lock|shards-cache-v1)", _is_repodata),
        Kind(rf"repodata/shards-v\d+/{_hex(64)}\.msgpack", _head),
    ),
    places.CACHED_PYTHONS: Part(
        "Pythons that build source releases", Kind(_hex(16), _is_environment)
    ),
    places.CACHED_PYTEST: Part(
        "pytest, for the smoke tests", Kind(_hex(16), _has("pytest-*.dist-info"))
    ),
    places.CACHED_RECIPES: Part(
        "locks for the JAX releases that are not lines",
        Kind(rf"{_RELEASE}-\w+(-{_hex(20)})+\.json", _is_sealed),
        Kind(f"draft-{_RELEASE}", lambda x: _is_sealed(x / Shelf.CONDA) and _holds_only_sealed(x)),
    ),
    places.CACHED_BISECTIONS: Part(
        "locks and unfinished searches of `jaxlock bisect`",
        Kind(rf"stack-{_hex(20)}\.json", _is_sealed),
        Kind(f"runs-{_hex(20)}", _holds_only_sealed),
    ),
    places.CACHE_USERS: Part(
        "the paths of installed environments", Kind(rf"{_hex(20)}\.json", _is_sealed)
    ),
    places.CACHED_ENVIRONMENTS: Part(
        "environments of `jaxlock run`",
        Kind(rf"{_RELEASE}-\w+-{_hex(12)}(\.\d+)?", _is_environment),
        Kind(f"project-{_hex(20)}", _is_project),
        Kind(f"script-{_hex(12)}", _is_script_project),
    ),
}


def entries(part: str, *only: Kind) -> list[Path]:
    """Return what jaxlock made in a part of the cache, of every kind or `only` of these."""
    top = cache.location() / part
    return [path for kind in only or PARTS[part].kinds for path in sorted(_made(top, kind))]


def _made(top: Path, kind: Kind) -> Iterator[Path]:
    *above, last = kind.path.split("/")
    folders = [top]
    for pattern in above:
        folders = [x for each in folders for x in _listed(each) if re.fullmatch(pattern, x.name)]
    for path in (path for folder in folders for path in _listed(folder)):
        staged = _STAGED.fullmatch(path.name)
        if re.fullmatch(last, staged[1] if staged else path.name) and (
            staged or _proves(kind, path)
        ):
            yield path


def _listed(folder: Path) -> list[Path]:
    """Return a folder's entries without symbolic links, which jaxlock never makes here."""
    try:
        with os.scandir(folder) as found:
            return [Path(entry) for entry in found if not entry.is_symlink()]
    except OSError:
        return []


def _proves(kind: Kind, path: Path) -> bool:
    try:
        return bool(kind.proof(path))
    except (OSError, ValueError, zipfile.BadZipFile):
        return False
