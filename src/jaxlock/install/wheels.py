"""Links a lock's wheels with uv, which checks the hash of each.

uv downloads from the first index itself, which is the quickest way. If that fails for any reason,
we look for each file in every source, download it with resumption, and hand uv the local copies.
"""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlock import platforms
from jaxlock._util import cache, files, locks, places, process
from jaxlock._util.console import Progress
from jaxlock.environment import distributions, python_in
from jaxlock.errors import JaxlockError
from jaxlock.install import folder, hard_links, jobs, shared_cache
from jaxlock.install.origin import Origin
from jaxlock.record import Record, Wheel, normalise
from jaxlock.registry import store
from jaxlock.resolve import uv

_MOST_LOCKS = 32


@dataclass(frozen=True)
class Job:
    prefix: Path
    record: Record
    origin: Origin
    claim: int
    """The lock on the folder."""
    replacing: bool = False
    """Whether another file of the same version may be installed already."""

    @property
    def site(self) -> Path:
        return folder.site_packages(self.prefix, self.record.on(platforms.current()))

    @property
    def inherited(self) -> tuple[int, ...]:
        """What a program that writes in the folder keeps open, so that a rerun waits for it."""
        return () if sys.platform == "win32" else (self.claim,)


def _stamp(wheel: Wheel) -> Path:
    return cache.cache_dir() / places.UV_CACHE / "unpacked" / wheel.sha256[:32]


def unpacked_at(wheel: Wheel) -> float:
    return _stamp(wheel).stat().st_mtime if is_cached(wheel) else 0


def is_cached(wheel: Wheel) -> bool:
    """Whether uv has unpacked this wheel before. It is only a hint, for estimates."""
    return _stamp(wheel).exists()


def link(job: Job, wheels: Sequence[Wheel]) -> None:
    # uv links what it has cached before it builds, and an old `packaging` stops that build.
    first = [wheel for wheel in wheels if wheel.name == "jax" and wheel.is_source]
    patched = [wheel for wheel in wheels if wheel.patched_from]
    others = [wheel for wheel in wheels if wheel not in (*first, *patched)]
    with _downloading_once(wheels):
        for wheel in (x for x in wheels if not is_cached(x) and not job.origin.bundle):
            shared_cache.copy_unpacked(wheel, _stamp(wheel))
        for batch in filter(None, (first, others, patched)):
            _link(job, batch)


@contextlib.contextmanager
def _downloading_once(wheels: Sequence[Wheel]) -> Iterator[None]:
    """Wait for any other run that is downloading the same large wheels, to reuse them."""
    largest = sorted((x for x in wheels if not is_cached(x)), key=lambda x: -x.size)[:_MOST_LOCKS]
    with contextlib.ExitStack() as stack:
        for wheel in sorted(largest, key=lambda x: x.sha256):  # one order, so no two runs deadlock
            path = cache.cache_dir() / places.UV_CACHE / "fetching" / wheel.sha256[:32]
            with contextlib.ExitStack() as held:
                held.enter_context(locks.file_lock(path, wheel.filename))
                if not is_cached(wheel):
                    stack.push(held.pop_all())
        yield


def _link(job: Job, wheels: Sequence[Wheel]) -> None:
    into = ["--python", str(python_in(job.prefix))]
    if job.replacing:
        there = {(dist.name, dist.version) for dist in distributions(job.site)}
        into += (f"--reinstall-package={x.name}" for x in wheels if (x.name, x.version) in there)
    are_on_an_index = not any(wheel.patched_from for wheel in wheels)
    if are_on_an_index and not job.origin.bundle and job.origin.sources.indexes:
        # A stamp can outlive uv's cached wheel, as when the index has changed since.
        are_cached = all(map(is_cached, wheels))
        if are_cached and not _uv_install(job, wheels, [*into, "--offline"]).status:
            return
        here = all(store.path(wheel).exists() for wheel in wheels)
        sourced = any(wheel.is_source and wheel.name != "jax" for wheel in wheels)
        # uv keeps nothing from an index with a token, and our own store does.
        uv_downloads = sourced or not (here or uv.has_token(job.origin.sources))
        if uv_downloads and not _uv_install(job, wheels, into).status:
            return
        # Today's setuptools refuses many a source release of earlier years.
        cutoff, names = job.record.request.cutoff if sourced else None, (x.name for x in wheels)
        run = uv.with_older_tools(lambda era: _uv_install(job, wheels, into + era), cutoff, names)
        if run and not run.status:
            return
    paths = job.origin.files(wheels, "wheels")
    links = [f"--find-links={place.as_uri()}" for place in dict.fromkeys(p.parent for p in paths)]
    finished = _uv_install(job, wheels, [*into, "--offline", "--no-index", *links])
    if finished.status:
        store.discard_damaged(wheels)
        raise JaxlockError(
            f"uv could not install the wheels:\n{finished.tail()}",
            f"Check the free space of {job.prefix} and {cache.cache_dir()}, then run it again.",
        )


def relink(job: Job, wheels: Sequence[Wheel]) -> None:
    """Replace installed wheels from fresh downloads. Nothing is removed until those are here."""
    jobs.require_none(job.prefix)
    store.discard_damaged(wheels)
    job.origin.files(wheels, "wheels")
    names = [wheel.name for wheel in wheels]
    uninstall(job, names)
    _uv(job, ["cache", "clean", *names])
    for wheel in wheels:
        _stamp(wheel).unlink(missing_ok=True)
    link(job, wheels)


def uninstall(job: Job, names: Sequence[str]) -> None:
    if names:
        _uv(job, ["pip", "uninstall", "--python", str(python_in(job.prefix)), *names])
        for dist in distributions(job.site):
            if dist.name in names:  # uv leaves a package whose list of files is lost
                files.remove(dist.info)


def _builds_in_place(job: Job, wheels: Sequence[Wheel], options: list[str]) -> bool:
    """Whether the lock's own setuptools builds the source releases, so that nothing is fetched.

    It does for jax in a new environment. Once an old `packaging` is there, it no longer starts.
    """
    only_jax = all(wheel.name == "jax" for wheel in wheels if wheel.is_source)
    return "--no-index" in options or (only_jax and not (job.site / "packaging").exists())


def _uv_install(job: Job, wheels: Sequence[Wheel], options: list[str]) -> process.Finished:
    from jaxlock.resolve import messages  # slow to import, and a warm install needs no uv

    sizes = {wheel.name: wheel.size for wheel in wheels}
    with cache.scratch_dir() as scratch, Progress("wheels", sum(sizes.values())) as progress:

        def on_line(line: str) -> None:
            if done := messages.downloaded(line):
                progress.advance(sizes.get(normalise(done), 0), done)

        listing = scratch / "requirements.txt"
        listing.write_text(
            "".join(f"{w.name}=={w.version} --hash=sha256:{w.sha256}\n" for w in wheels)
        )
        command = ["pip", "install", "--no-deps", "--require-hashes", "--only-binary=:all:"]
        command += hard_links.options_for_uv()
        command += (f"--no-binary={wheel.name}" for wheel in wheels if wheel.is_source)
        command += [*["--no-build-isolation"] * _builds_in_place(job, wheels, options), *options]
        finished = _uv(job, [*command, "-r", listing.as_uri()], on_line)
    if finished.status == 0:
        _stamp(wheels[0]).parent.mkdir(exist_ok=True)
        for wheel in wheels:
            if not is_cached(wheel):
                _stamp(wheel).write_text(f"{wheel.name} {wheel.version}")
    return finished


def _uv(job: Job, arguments: list[str], on_line: process.OnLine | None = None) -> process.Finished:
    building = "--no-index" not in arguments and any(x.startswith("--no-binary") for x in arguments)
    # Only a build's tools need the other indexes. We find locked files there by their hashes.
    return uv.run(
        arguments,
        job.origin.sources,
        on_line=on_line,
        keep_open=job.inherited,
        lasting=building,
        main_index_only=not building,
    )
