"""Installs a record as a conda-style environment, with every hash checked.

A conda environment cannot be moved, so it is built in place. A locked marker file says that the
work is under way, and the record's copy, written last, says that it is whole.
"""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from jaxlock import integrity, platforms
from jaxlock._util import cache, files, locks
from jaxlock._util.console import say
from jaxlock.environment import INSTALLING, RECORD_COPY, conda_packages, distributions
from jaxlock.errors import JaxlockError
from jaxlock.install import (
    activation,
    bytecode,
    bytecode_cache,
    conda,
    folder,
    preflight,
    pytest_set,
    wheels,
)
from jaxlock.install.origin import Origin
from jaxlock.record import PlatformLock, Record
from jaxlock.registry import store

__all__ = ["Origin", "install"]
# Between them, these have half of the conda packages' files.
_NOT_NEEDED_TO_START = ("ncurses", "tk", "tzdata")


def install(
    prefix: Path,
    record: Record,
    origin: Origin,
    *,
    compiled: bool = False,
    update: bool = False,
    quick: bool = False,
) -> list[str]:
    """Make the environment, or mend one of the same record. Returns the packages it put in.

    With `update`, an environment of another record is brought to this one. With `quick`, the files
    of one that exists are checked by size and time, and not by hash.
    """
    lock = record.on(platforms.current())
    folder.require_usable(prefix, record, update)
    with cache.in_use(), _claimed(prefix) as claim:
        folder.require_usable(prefix, record, update)  # another run may have finished meanwhile
        job = wheels.Job(prefix, record, origin, claim)
        old = folder.lock_in(prefix)
        preflight.require_leave_to_build(_to_build(lock, old), origin.sources, record.title)
        reused = [wheel for wheel in lock.wheels if wheels.is_cached(wheel)]
        if old and old.conda == lock.conda:
            changed = _update(job, old, lock)
            changed = sorted({*changed, *_mend(job, lock, hashes=not quick)})
        else:
            _empty(job)
            _fill(job, lock)
            _mend(job, lock, hashes=False)
            changed = [package.name for package in lock.packages]
        if compiled:
            bytecode.compile_all(prefix, folder.stdlib(prefix, lock))
        else:
            bytecode_cache.supply(prefix, lock, changed, reused)
        if origin.bundle:  # with no network later either, the smoke tests need it here
            from jaxlock.registry import bundle

            pytest = Record.read(origin.bundle / bundle.PYTEST)
            pytest_set.unpack(pytest, origin, prefix / pytest_set.IN_ENVIRONMENT)
        activation.write(prefix)
        folder.hide_from_git(prefix)
        files.write_text(prefix / RECORD_COPY, record.dumps())
    return changed


def _to_build(lock: PlatformLock, old: PlatformLock | None) -> list[str]:
    there = old.wheels if old and old.conda == lock.conda else ()
    return [wheel.name for wheel in lock.wheels if wheel.is_source and wheel not in there]


def _empty(job: wheels.Job) -> None:
    """Clear the folder. An environment in it stays until the new one is known to install."""
    if (job.prefix / RECORD_COPY).exists():
        say("Its Python or another conda package differs, so the environment is made anew")
        with cache.scratch_dir() as trial:
            install(trial / "env", job.record, job.origin)
        (job.prefix / RECORD_COPY).unlink()
    folder.clear(job.prefix)
    folder.hide_from_git(job.prefix)


def _update(job: wheels.Job, old: PlatformLock, lock: PlatformLock) -> list[str]:
    """Go from one lock's wheels to another's. Until the new ones are here, nothing is removed."""
    before = {wheel.name: wheel.sha256 for wheel in old.wheels}
    new = [wheel for wheel in lock.wheels if before.get(wheel.name) != wheel.sha256]
    wheels.link(replace(job, replacing=True), new)
    wheels.uninstall(job, sorted(before.keys() - {wheel.name for wheel in lock.wheels}))
    return [wheel.name for wheel in new]


def _fill(job: wheels.Job, lock: PlatformLock) -> None:
    """uv needs a Python that starts. What that can do without is linked while uv works."""
    first = conda.gather(lock.conda, job.origin)
    later = {p: first.pop(p) for p in lock.conda if p.name in _NOT_NEEDED_TO_START}
    conda.link(job.prefix, first)
    bytecode.revive(folder.stdlib(job.prefix, lock))
    with ThreadPoolExecutor(1) as pool:
        rest = pool.submit(conda.link, job.prefix, later)
        wheels.link(job, lock.wheels)
        rest.result()


@contextlib.contextmanager
def _claimed(prefix: Path) -> Iterator[int]:
    """Hold the folder. A first install that fails leaves nothing in it."""
    created = not prefix.exists()
    try:
        with locks.file_lock(prefix / INSTALLING, str(prefix)) as claim:
            try:
                yield claim
            except BaseException:
                if not (prefix / RECORD_COPY).exists():
                    folder.clear(prefix)
                raise
            finally:
                with contextlib.suppress(PermissionError):  # Windows cannot delete an open file
                    (prefix / INSTALLING).unlink()
    finally:
        if created:
            with contextlib.suppress(OSError):
                prefix.rmdir()


def _mend(job: wheels.Job, lock: PlatformLock, *, hashes: bool) -> list[str]:
    """Put back what differs from the lock. Packages that the user added stay."""
    broken = _broken(job.prefix, lock, hashes)
    if not broken:
        return []
    say(f"Reinstalling {', '.join(broken)}")
    # Installed files are hard links into the cache, so its copies may be just as damaged.
    if packages := [package for package in lock.conda if package.name in broken]:
        conda.relink(job.prefix, lock.conda, job.origin, again=packages)
    if again := [wheel for wheel in lock.wheels if wheel.name in broken]:
        wheels.relink(job, again)
    if still := _broken(job.prefix, lock, hashes):
        raise JaxlockError(
            f"still damaged after a reinstall: {', '.join(still)}",
            "Check the disk, run `jaxlock cache clean`, and try again.",
        )
    return broken


def _broken(prefix: Path, lock: PlatformLock, hashes: bool) -> list[str]:
    metas = conda_packages(prefix)
    found = list(distributions(folder.site_packages(prefix, lock)))
    broken = set()
    listed: list[integrity.Listed] = []
    for package in lock.conda:
        if metas.get(package.name, {}).get("sha256") == package.sha256:
            listed += integrity.conda_files(prefix, metas[package.name])
        else:
            broken.add(package.name)
    for wheel in lock.wheels:
        copies = [dist for dist in found if dist.name == wheel.name]
        own = integrity.wheel_files(copies[0]) if len(copies) == 1 else None
        if own is None or not copies[0].is_version(wheel.version):
            broken.add(wheel.name)
        listed += own or []
    damage = integrity.damaged(listed, None if hashes else _checked_at(lock))
    return sorted(broken | {each.package for each in damage})


def _checked_at(lock: PlatformLock) -> dict[str, float]:
    times = {wheel.name: wheels.unpacked_at(wheel) for wheel in lock.wheels}
    return times | {package.name: store.fetched_at(package) for package in lock.conda}
