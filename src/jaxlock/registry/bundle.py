"""A bundle: a record and every file that it names, as a folder or a tar file."""

import contextlib
import lzma
import os
import shutil
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jaxlock._util import cache, files
from jaxlock._util.console import printable
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.record import CondaPackage, Package, Record
from jaxlock.registry import store

RECORD = "record.json"
PYTEST = "pytest.json"
_MAKE_ONE = "Make one with `jaxlock export --format bundle`."


def member(package: Package) -> str:
    if isinstance(package, CondaPackage):
        return f"conda/{package.subdir}/{package.filename}"
    return f"wheels/{package.filename}"


def write(path: Path, record: Record, pytest: Record, packages: Sequence[Package]) -> None:
    """Write a bundle from downloaded packages: a tar file if `path` ends in .tar, or a folder."""
    with cache.folder_lock(path), files.staged(path) as temporary, cache.scratch_dir() as scratch:
        files.remove_staged(path)  # a killed run leaves one, as large as the bundle
        contents = {member(package): store.path(package) for package in packages}
        for name, document in ((RECORD, record), (PYTEST, pytest)):
            contents[name] = Path(scratch, name)
            files.write_text(contents[name], document.dumps())
        if path.suffix != ".tar":
            for name, source in contents.items():
                (temporary / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, temporary / name)
            return
        with tarfile.open(temporary, "w") as archive:
            for name, source in sorted(contents.items()):
                # No owner and no time, so that two bundles of one record are the same bytes.
                entry = tarfile.TarInfo(name)
                entry.size = source.stat().st_size
                with source.open("rb") as file:
                    archive.addfile(entry, file)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Path]:
    """Yield the bundle as a folder, unpacking it first if it is a tar file."""
    if not path.exists():
        raise UsageError(f"there is no bundle at {path}", _MAKE_ONE)
    with contextlib.ExitStack() as stack:
        folder = path.absolute()
        if not path.is_dir():
            folder = stack.enter_context(cache.scratch_dir())
            _unpack(path, folder)
        # People repack a bundle's folder themselves, which adds a level.
        found = [*folder.glob(RECORD), *folder.glob(f"*/{RECORD}")]
        if not found:
            raise UsageError(f"{path} is not a bundle: it has no {RECORD}", _MAKE_ONE)
        yield found[0].parent


def _unpack(path: Path, folder: Path) -> None:
    try:
        with tarfile.open(path) as archive:
            for entry in archive:
                target = Path(os.path.normpath(folder / entry.name))
                if not target.is_relative_to(folder) or "\0" in entry.name:
                    name = printable(entry.name)
                    raise UsageError(f"{path} has a file outside the bundle: {name}", _MAKE_ONE)
                if entry.isfile() and (source := archive.extractfile(entry)):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with target.open("wb") as file:
                        shutil.copyfileobj(source, file)
    except (tarfile.TarError, EOFError, lzma.LZMAError, zlib.error, OSError) as error:
        if getattr(error, "errno", None):  # the disk's own error; gzip's and bz2's have no number
            raise
        raise UsageError(
            f"{path} is not a complete tar file", f"Copy it again. {_MAKE_ONE}"
        ) from None


def checked_files(folder: Path, packages: Sequence[Package]) -> list[Path]:
    paths = [folder / member(package) for package in packages]
    if missing := [path.name for path in paths if not path.is_file()]:
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise JaxlockError(
            f"the bundle lacks {missing[0]}{more}",
            "Copy it again, or export it with --platform for this machine.",
        )
    with ThreadPoolExecutor() as pool:
        for package, found in zip(packages, pool.map(files.sha256, paths), strict=True):
            if found != package.sha256:
                raise store.wrong_hash(package, "the bundle", found)
    return paths
