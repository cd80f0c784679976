"""Puts a lock's packages into an empty folder. Each file is checked: the cache may be damaged."""

from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace

from jaxlock._util import process
from jaxlock._util.console import say
from jaxlock.install import bytecode, bytecode_cache, conda, hard_links, receipts, repair, wheels
from jaxlock.record import PlatformLock, Wheel


def fill(job: wheels.Job, lock: PlatformLock) -> set[str]:
    """Install a lock, and return the names of the wheels that got their cached bytecode.

    Wheels that have receipts are copied while Python is linked. uv installs the others last, since
    it needs that Python.
    """
    site, repeatable = job.site, _repeatable(job, lock)
    done, with_bytecode, python = set[str](), set[str](), lock.versions["python"]

    def repeat(wheel: Wheel) -> None:
        if receipts.repeat(job.prefix, site, wheel):
            done.add(wheel.name)
            if bytecode_cache.unpack(wheel, python, site):
                with_bytecode.add(wheel.name)

    with ThreadPoolExecutor(process.cores()) as pool:
        repeating = pool.map(repeat, repeatable)
        _link_conda_packages(job, lock, pool)
        list(repeating)  # raises what any of them raised
    if rest := [wheel for wheel in lock.wheels if wheel.name not in done]:
        wheels.link(job, rest)
        repair.repair(job, replace(lock, wheels=tuple(rest)), [wheel.name for wheel in rest])
        hard_links.separate(job.prefix)
        receipts.write(job.prefix, site, (wheel for wheel in rest if wheel in repeatable))
    return with_bytecode


def _repeatable(job: wheels.Job, lock: PlatformLock) -> Sequence[Wheel]:
    """Return the wheels that may have receipts, the largest first."""
    if job.origin.bundle or not receipts.are_useful(job.prefix, lock):
        return []
    from_conda = {package.name for package in lock.conda}  # uv has to replace those
    return sorted((x for x in lock.wheels if x.name not in from_conda), key=lambda x: -x.size)


def _link_conda_packages(job: wheels.Job, lock: PlatformLock, pool: Executor) -> None:
    conda.link(job.prefix, lock.conda, job.origin)
    if damaged := conda.separate_and_check(job.prefix, lock.conda, pool):
        say(f"Reinstalling {', '.join(package.name for package in damaged)}")
        conda.relink(job.prefix, lock.conda, job.origin, again=damaged)
        if still := conda.separate_and_check(job.prefix, damaged, pool):
            raise repair.still_damaged(package.name for package in still)
    bytecode.revive(job.site.parent)
