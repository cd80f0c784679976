"""Installs a record as a conda-style environment, with every hash checked.

A conda environment holds its own path, so it is built in place. A locked marker file says that the
work is under way, and the record's copy, written last, says that it is finished.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from jaxlock import platforms
from jaxlock._util import cache, files, locks
from jaxlock._util.console import say
from jaxlock.environment import INSTALLING, RECORD_COPY, distributions
from jaxlock.faults import package as fixes
from jaxlock.install import (
    activation,
    bytecode,
    bytecode_cache,
    cache_users,
    fill,
    folder,
    hard_links,
    jobs,
    placement,
    preflight,
    pytest_set,
    repair,
    wheels,
)
from jaxlock.install.origin import Origin
from jaxlock.record import PlatformLock, Record

__all__ = ["Origin", "install"]


def install(
    prefix: Path,
    record: Record,
    origin: Origin,
    *,
    compiled: bool = False,
    update: bool = False,
    quick: bool = False,
    copy: bool = False,
) -> list[str]:
    """Install a record in a folder, or repair it there, and return the packages installed.

    With `update`, an environment of another record is updated to this one. With `quick`, existing
    files are checked by size and time, and not by hash. With `copy`, the environment has no hard
    links from now on, not even for compiled files. Raises JaxlockError if a package would have to
    be replaced under a running job.
    """
    lock = record.on(platforms.current())
    folder.require_usable(prefix, record, update)
    with cache.in_use(), _claimed(prefix) as claim:
        folder.require_usable(prefix, record, update)  # another run may have finished meanwhile
        job = wheels.Job(prefix, record, origin, claim)
        old, was = _installed(prefix, lock), placement.read(prefix)
        preflight.require_builds_allowed(_to_build(lock, old), origin.sources, record.title)
        reused = [wheel for wheel in lock.wheels if wheels.is_cached(wheel)]
        is_there = old is not None and old.conda == lock.conda
        with_bytecode: set[str] = set()
        if old and is_there:
            changed = _bring_to(job, old, lock, is_moved=not was.is_at(prefix), quick=quick)
        else:
            _empty(job)
            with_bytecode = fill.fill(job, lock)
            changed = [package.name for package in lock.packages]
        changed += _supply_fixes(record, site := job.site)
        jobs.make_jobs_known(prefix, site)
        cache_users.note(site)
        if copy or was.copied or is_there:
            hard_links.separate(prefix, everything=copy or was.copied)
        if compiled:
            bytecode.compile_all(prefix, site.parent, keep_open=job.inherited)
        else:
            bytecode_cache.supply(job, lock, {*changed} - with_bytecode, reused)
        if origin.bundle:  # with no network later either, the smoke tests need it here
            from jaxlock.registry import bundle

            pytest = Record.read(origin.bundle / bundle.PYTEST)
            pytest_set.unpack(pytest, origin, prefix / pytest_set.IN_ENVIRONMENT)
        activation.write(prefix)
        folder.hide_from_git(prefix)
        path = was.prefix if was.is_at(prefix) else str(prefix)
        placement.Placement(path, copy or was.copied).write(prefix)
        if folder.record_in(prefix) != record:  # each node's stamp of `run` watches this file
            files.write_text(prefix / RECORD_COPY, record.dumps())
    return changed


def _supply_fixes(record: Record, site: Path) -> list[str]:
    """Install the package that fixes the lock's known faults. Returns its name if it did."""
    is_there = any(dist.name == fixes.NAME for dist in distributions(site))
    package = fixes.current() if is_there else fixes.for_record(record)
    if not package or package.is_in(site):
        return []
    package.install(site)
    return [fixes.NAME]


def _installed(prefix: Path, lock: PlatformLock) -> PlatformLock | None:
    """Return the lock of the folder's environment, or `lock` if its record is damaged."""
    is_damaged = (prefix / RECORD_COPY).exists() and not folder.record_in(prefix)
    return lock if is_damaged else folder.lock_in(prefix)


def _bring_to(
    job: wheels.Job, old: PlatformLock, lock: PlatformLock, *, is_moved: bool, quick: bool
) -> list[str]:
    """Repair and update an environment. Python comes first, since uv has to start it."""
    hashed = () if quick else lock.versions
    changed = repair.repair(job, replace(lock, wheels=()), hashed)
    if is_moved:
        jobs.require_none(job.prefix)
        say("The environment was moved or copied, so the paths in its files are being updated")
        changed += repair.rewrite_paths(job, old)
    changed += (new := _update(job, old, lock))
    changed += repair.repair(job, lock, new if quick else [x.name for x in lock.wheels])
    return sorted(set(changed))


def _to_build(lock: PlatformLock, old: PlatformLock | None) -> list[str]:
    there = old.wheels if old and old.conda == lock.conda else ()
    return [wheel.name for wheel in lock.wheels if wheel.is_source and wheel not in there]


def _empty(job: wheels.Job) -> None:
    """Clear the folder. An environment in it stays until the new one is known to install."""
    if (job.prefix / RECORD_COPY).exists():
        jobs.require_none(job.prefix)
        say("Python or another conda package has changed, so the environment is being rebuilt")
        with cache.scratch_dir() as trial:
            install(trial / "env", job.record, job.origin)
        (job.prefix / RECORD_COPY).unlink()
    folder.clear(job.prefix)
    folder.hide_from_git(job.prefix)


def _update(job: wheels.Job, old: PlatformLock, lock: PlatformLock) -> list[str]:
    """Replace one lock's wheels by another's. Nothing is removed until the new ones are in."""
    before = {wheel.name: wheel.sha256 for wheel in old.wheels}
    new = [wheel for wheel in lock.wheels if before.get(wheel.name) != wheel.sha256]
    gone = sorted(before.keys() - {wheel.name for wheel in lock.wheels})
    there = {dist.name for dist in distributions(job.site)}
    # Only a generation can be replaced by a new folder, so any other may gain packages under a job.
    if gone or any(x.name in there or folder.is_generation(job.prefix) for x in new):
        jobs.require_none(job.prefix)
    wheels.link(replace(job, replacing=True), new)
    wheels.uninstall(job, gone)
    return [wheel.name for wheel in new]


@contextlib.contextmanager
def _claimed(prefix: Path) -> Iterator[int]:
    """Lock the folder for this install. If a first install fails, its files are removed."""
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
