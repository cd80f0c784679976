"""Keeps measured/guests/ in step with the lines and with envs/guests.toml."""

import contextlib
import datetime
import functools
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from jaxlock import guests
from jaxlock._util import cache, files
from jaxlock.candidates.newest import Search
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.errors import JaxlockError
from jaxlock.guests import PLATFORM, Table
from jaxlock.install import temporary
from jaxlock.record import Record
from jaxlock.registry import sources
from jaxlock.registry.releases import System
from scripts.guests import entries
from scripts.guests.entries import Guest
from scripts.guests.search import newest_passing
from scripts.pipeline.refusals import Tally
from scripts.pipeline.repository import Repository


def wanted(repository: Repository) -> dict[tuple[str, str], list[Guest]]:
    """Return the guests of each line and target that has any, the newest line first."""
    catalog, every = repository.catalog, entries.read(repository.root).values()
    locks = ((line, target) for line in catalog.lines() for target in catalog.targets(line))
    found = {lock: [x for x in every if x.is_measured_on(*lock, catalog)] for lock in locks}
    return {lock: own for lock, own in found.items() if own}


def still_true(repository: Repository, line: str, target: str) -> Table:
    """Return the stored table, less what was measured with other pins or another program."""
    record = repository.catalog.record(line, target)
    empty = Table(line, target, record.request.python, guests.pins_of(record), {})
    stored = guests.read(line, target, repository.guests)
    if not stored or replace(stored, guests={}) != empty:
        return empty
    digests = {name: guest.digest for name, guest in entries.read(repository.root).items()}
    kept = (name for name in digests if name in stored.guests)
    results = {n: stored.guests[n] for n in kept if stored.guests[n].program == digests[n]}
    return replace(empty, guests=results)


def _strays(repository: Repository) -> list[Path]:
    """Return the files of locks on which no guest is measured."""
    folder = repository.guests
    expected = {guests.path_of(*lock, folder) for lock in wanted(repository)}
    return sorted({*folder.glob("*/*.json")} - expected)


def problems(repository: Repository) -> Iterator[str]:
    """Yield the files that are stray or edited. A result that is only old is a note."""
    yield from (f"{path} comes from nothing in envs/: delete it" for path in _strays(repository))
    for lock in wanted(repository):
        try:
            still_true(repository, *lock)
        except JaxlockError as error:
            yield str(error)


def notes(repository: Repository) -> Iterator[str]:
    with contextlib.suppress(JaxlockError):  # `problems` reports it
        yield from _not_measured(repository)


def _not_measured(repository: Repository) -> Iterator[str]:
    for (line, target), own in wanted(repository).items():
        table = still_true(repository, line, target)
        if missing := [guest.name for guest in own if guest.name not in table.guests]:
            yield (
                f"{', '.join(missing)} on {line} {target}: not measured with the present lock "
                f"and program; `pixi run guests {line}` does that."
            )


def measure_each(
    repository: Repository,
    lines: Iterable[str],
    only: Collection[str] = (),
    targets: Collection[str] = (),
    seconds: float | None = None,
) -> Tally:
    """Measure these lines, and write each result as it is found. None starts after `seconds`."""
    tally, index = Tally(), PackageIndex(sources.public())
    end = time.monotonic() + (float("inf") if seconds is None else seconds)
    locks = wanted(repository)
    for line, target in (lock for name in lines for lock in locks if lock[0] == name):
        chosen = [guest for guest in locks[line, target] if not only or guest.name in only]
        if not chosen or (targets and target not in targets):
            continue
        if time.monotonic() >= end:
            tally.out_of_time(f"guests on {line} {target}")
            continue
        record = repository.catalog.record(line, target)
        with tally.noting_errors(f"guests on {line} {target}"):
            _measure(repository, record, chosen, index, tally, end)
    return tally


def _measure(
    repository: Repository,
    record: Record,
    chosen: list[Guest],
    index: PackageIndex,
    tally: Tally,
    end: float,
) -> None:
    line, target, cutoff = record.line, record.target, record.request.cutoff
    system = System.oldest(record, PLATFORM, record.request.python)
    day = datetime.date.fromisoformat(cutoff) if cutoff else None
    jax_day = str(index.all_releases("jax")[line].day)

    def measure(guest: Guest, search: Search) -> str:
        table = still_true(repository, line, target)
        others = ((name, x.version) for name, x in table.guests.items() if name != guest.name)
        bounded = replace(search, bounds=[f"{name}<={newest}" for name, newest in others if newest])
        result = newest_passing(guest, bounded, jax_day, table.guests.get(guest.name))
        with repository.writing():  # another run may be measuring other guests
            table = still_true(repository, line, target)
            found, order = {**table.guests, guest.name: result}, entries.read(repository.root)
            table = replace(table, guests={name: found[name] for name in order if name in found})
            path = guests.path_of(line, target, repository.guests)
            files.write_text(path, table.dumps())
        return result.version or f"none works: {result.error}"

    with temporary.installed(record, {}, index.sources) as env, cache.scratch_dir() as beside:
        search = Search(lambda: env, system, guests.pins_of(record), day, index, beside)
        for guest in chosen:
            title = f"{guest.name} on {line} {target}"
            if time.monotonic() >= end:
                tally.out_of_time(title)
            else:
                tally.attempt(title, functools.partial(measure, guest, search))
