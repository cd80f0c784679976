"""The minimal system that an image needs around its Python: glibc, a shell and coreutils."""

import fnmatch
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from jaxlock._util import files
from jaxlock.install import conda
from jaxlock.install.origin import Origin
from jaxlock.record import CondaPackage, PlatformLock, name_in

_TOOLS = Path("/opt/system")
_IN_IMAGE = ("bash", "coreutils", "libstdcxx", "libzlib")
#: What manylinux wheels take for granted, besides glibc.
_EXPECTED = ("libstdc++.so.*", "libgcc_s.so.*", "libz.so.*", "libgomp.so.*")
#: Apptainer mounts the host's over these.
_FOLDERS = (
    "etc/pki",
    "etc/ssl",
    "dev",
    "home",
    "proc",
    "root",
    "run",
    "sys",
    "tmp",
    "var/tmp",
    ".singularity.d/libs",
)
_FILES = ("passwd", "group", "hosts", "resolv.conf", "localtime")


def link(
    prefix: Path,
    names: Iterable[str],
    lock: PlatformLock,
    origin: Origin,
    used_at: Path | None = None,
) -> None:
    """Link these packages of the lock, and those that they depend on."""
    needed = dict.fromkeys(_with_dependencies(names, {x.name: x for x in lock.conda}, set()))
    conda.link(prefix, [*needed], origin, used_at=used_at)


def _with_dependencies(
    names: Iterable[str], known: dict[str, CondaPackage], seen: set[str]
) -> Iterator[CondaPackage]:
    for name in (each for each in names if each in known and each not in seen):
        seen.add(name)
        yield known[name]
        yield from _with_dependencies(map(name_in, known[name].depends), known, seen)


def build(root: Path, scratch: Path, lock: PlatformLock, origin: Origin) -> None:
    """Fill `root`. `scratch` is an empty folder."""
    tools = root / _TOOLS.relative_to("/")
    link(tools, _IN_IMAGE, lock, origin, used_at=_TOOLS)
    for name in ("conda-meta", "include"):
        files.remove(tools / name)
    link(scratch, ["sysroot_linux-64"], lock, origin)
    (sysroot,) = scratch.glob("*/sysroot")

    libraries, programs = root / "usr" / "lib64", root / "usr" / "bin"
    for folder in (libraries, programs, *(root / name for name in _FOLDERS)):
        folder.mkdir(parents=True, exist_ok=True)
    for path in (sysroot / "lib64").glob("*.so.*"):
        shutil.copy(path, libraries)
    for path in (tools / "lib").iterdir():
        if any(fnmatch.fnmatch(path.name, pattern) for pattern in _EXPECTED):
            os.symlink(_TOOLS / "lib" / path.name, libraries / path.name)
    for path in (tools / "bin").iterdir():
        os.symlink(_TOOLS / "bin" / path.name, programs / path.name)
    os.symlink("bash", programs / "sh")
    for name in ("bin", "lib64"):
        os.symlink(f"usr/{name}", root / name)
    for name in _FILES:
        (root / "etc" / name).touch()
