"""Keeps the bytecode of each wheel, so that a new environment need not compile it again.

Only what importing JAX and its libraries reads is compiled, and only when a wheel is installed for
the second time: a first install is no slower. Python checks each file against the hash of its
source, and the archive has a checksum, so a stale or damaged one is only ignored.
"""

import contextlib
import os
import re
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path

from jaxlock._util import cache, files, places
from jaxlock.environment import Distribution, distributions
from jaxlock.install import bytecode
from jaxlock.install.imported_files import imported_files
from jaxlock.install.wheels import Job
from jaxlock.record import PlatformLock, Wheel

#: What programs import before their first step. jaxlib imports its dialects on first use.
_ENTRY_POINTS: tuple[str, ...] = ("jax", "flax.linen", "optax")
_ENTRY_POINTS += tuple(f"jaxlib.mlir.dialects.{x}" for x in ("builtin", "chlo", "func", "mhlo"))
_BYTECODE = re.compile(r"(\w+/)*__pycache__/\w+\.[\w-]+\.pyc")


def supply(
    job: Job, lock: PlatformLock, installed: Collection[str], reused: Sequence[Wheel]
) -> None:
    """Give bytecode to the wheels that were just `installed`, if they are among the `reused`."""
    site, python = job.site, lock.versions["python"]
    lacking = [x for x in reused if x.name in installed and not unpack(x, python, site)]
    if not lacking or not any(wheel.name == "jax" for wheel in reused):
        return
    tag = f"cpython-{_series(python).replace('.', '')}"
    sources = imported_files(site, _ENTRY_POINTS)
    uncompiled = [x for x in sources if not os.path.exists(_compiled(x, tag))]
    bytecode.compile_files(job.prefix, uncompiled, job.inherited)
    found = {dist.name: dist for dist in distributions(site)}
    with contextlib.suppress(OSError):  # the cache is full, or not ours to write
        for wheel in lacking:
            _pack(found[wheel.name], tag, _archive(wheel, python))


def _series(python: str) -> str:
    return ".".join(python.split(".")[:2])


def _archive(wheel: Wheel, python: str) -> Path:
    name = f"{wheel.name} {wheel.version} {wheel.sha256[:16]} {_series(python)}.zip"
    return cache.cache_dir() / places.CACHED_BYTECODE / name


def _compiled(source: str, tag: str) -> str:
    place, name = os.path.split(source)
    return os.path.join(place, "__pycache__", f"{name.removesuffix('.py')}.{tag}.pyc")


def unpack(wheel: Wheel, python: str, site: Path) -> bool:
    """Write a wheel's stored bytecode for a version of Python. False if there is none."""
    try:
        with zipfile.ZipFile(_archive(wheel, python)) as stored:
            names = [*filter(_BYTECODE.fullmatch, stored.namelist())]
            for place in {os.path.dirname(name) for name in names}:
                (site / place).mkdir(exist_ok=True)
            for name in names:
                content = stored.read(name)
                with open(f"{site}/{name}.part", "wb", 0) as file:
                    file.write(content)
                os.replace(file.name, f"{site}/{name}")  # Python fails on half of such a file
    except (OSError, zipfile.BadZipFile, NotImplementedError, EOFError, ValueError):
        return False
    return True


def _pack(dist: Distribution, tag: str, archive: Path) -> None:
    with files.staged(archive) as temporary, zipfile.ZipFile(temporary, "w") as stored:
        for source in (name for name in dist.files() if name.endswith(".py")):
            name = _compiled(source, tag)
            with (
                contextlib.suppress(FileNotFoundError),
                open(dist.info.parent / name, "rb") as file,
            ):
                if (content := file.read())[4:5] == b"\3":  # the flags of a checked hash
                    stored.writestr(name, content)
