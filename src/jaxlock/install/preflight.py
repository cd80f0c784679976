"""Reasons to refuse an install before it downloads anything."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from jaxlock._util.cache import cache_dir
from jaxlock._util.console import size
from jaxlock._util.versions import release_of
from jaxlock.errors import JaxlockError
from jaxlock.hardware import Machine
from jaxlock.install import wheels
from jaxlock.record import Record
from jaxlock.registry.sources import Sources

#: Bytes. The accelerators' wheels add almost nothing but compiled libraries.
_MOST_NOT_COMPILED = 300 * 10**6


def require_system(record: Record, machine: Machine) -> None:
    record.on(machine.platform)
    name, needed, found = (
        ("glibc", record.request.glibc, machine.glibc)
        if machine.platform.startswith("linux")
        else ("macOS", record.request.macos if machine.macos else None, machine.macos)
    )
    if needed and (not found or release_of(found) < release_of(needed)):
        raise JaxlockError(
            f"{record.title} needs {name} {needed} or later; this machine has {found or 'none'}",
            "Use an older line, or run the container image under Apptainer or podman.",
        )


def require_builds_allowed(names: Iterable[str], sources: Sources, what: str) -> None:
    if forbidden := ", ".join(name for name in names if not sources.may_build(name)):
        raise JaxlockError(
            f"{what} has to build {forbidden} from source, and building is turned off",
            "Drop --no-build, UV_NO_BUILD or pip's only-binary, or use a lock with only wheels.",
        )


def require_space(
    prefix: Path, record: Record, platform: str, installed_mb: int | None, copy: bool = False
) -> None:
    """Raise unless the cache has room to unpack the packages, and the prefix for its copies."""
    lock = record.on(platform)
    download = sum(package.size for package in lock.packages)
    whole = installed_mb * 10**6 if installed_mb else 3 * download
    cache, target = _existing(cache_dir()), _existing(prefix)
    cached = sum(wheel.size for wheel in lock.wheels if wheels.is_cached(wheel))
    needs = {cache: whole * (download - cached) // max(download, 1)}
    if cache.stat().st_dev != target.stat().st_dev:
        needs[target] = whole
    else:
        needs[cache] += whole if copy else min(whole // 3, _MOST_NOT_COMPILED)
    for folder, needed in needs.items():
        if (free := shutil.disk_usage(folder).free) < needed:
            move = (
                "move the cache with JAXLOCK_CACHE_DIR" if folder == cache else "install elsewhere"
            )
            raise JaxlockError(
                f"{record.title} needs {size(needed)} in {folder}, which has {size(free)} free",
                f"Free some space, or {move}.",
            )


def _existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if os.path.exists(folder))
