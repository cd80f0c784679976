"""Finds the newest release of a guest that passes on a line, by trying each from the newest."""

import datetime
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from jaxlock._util.console import say
from jaxlock.candidates.newest import Search
from jaxlock.compatibility import INSTALL, Failure
from jaxlock.guests import Result
from jaxlock.registry.releases import Release
from jaxlock.requirement import Requirement, from_command_line
from jaxlock.resolve.messages import Conflict
from jaxlock.smoke.result import portable_line
from scripts.guests import trial
from scripts.guests.entries import Guest
from scripts.pipeline import result_cache

#: A release from before this JAX that fails is too old for it, and so are those before it. The
#: search ends when this many of them have been run.
_MOST_TOO_OLD = 3


@dataclass(frozen=True)
class _Ran:
    failure: Failure | None = None


def newest_passing(guest: Guest, search: Search, jax_day: str, known: Result | None) -> Result:
    """Return the guest's result. The releases that `known` has are not tried again."""
    requirement = from_command_line(guest.name + guest.releases)
    every = search.packages.installable(requirement, search.system)

    def for_this_python() -> Iterator[Release]:
        """Lazy, since each costs a request and a nightly build has thousands of releases."""
        return (x for x in every if not search.packages.obstacle(x, search.system, {}))

    latest = next((release.version for release in for_this_python()), None)
    if known and known.latest == latest and known.version in (None, *(x.version for x in every)):
        return known
    result = Result(latest, datetime.date.today().isoformat(), guest.digest)
    too_old = 0
    for release in for_this_python():
        version = release.version
        if known and version == known.version:
            return replace(known, latest=latest, date=result.date, failed=result.failed)
        found = (known.failed.get(version) if known else None) or _try(
            guest, requirement, release, search, result
        )
        if isinstance(found, Result):
            return found
        result = replace(result, failed={**result.failed, version: found})
        too_old += found.check != INSTALL and str(release.day) < jax_day
        if too_old == _MOST_TOO_OLD:
            break
    return result


def _try(
    guest: Guest, requirement: Requirement, release: Release, search: Search, so_far: Result
) -> Result | Failure:
    """Try a release with its dependencies of this JAX's time, and then with those of its own."""
    if obstacle := search.packages.obstacle(release, search.system, search.pins):
        return Failure(INSTALL, obstacle)
    pinned, failures = replace(requirement, specifier=f"=={release.version}"), list[Failure]()
    for resolver in search.resolvers(guest.name, release):
        try:
            new, built = search.resolve(resolver, pinned)
        except Conflict as conflict:
            failures.append(Failure(INSTALL, portable_line(" ".join(str(conflict).split()))))
            continue
        if not (failure := _run(guest, new, search)):
            return replace(so_far, version=release.version, brings=new, from_source=built)
        failures.append(failure)
    failure = next((each for each in failures if each.check != INSTALL), failures[-1])
    say(f"  {guest.name} {release.version} {failure.describe()}")
    return failure


def _run(guest: Guest, new: Mapping[str, str], search: Search) -> Failure | None:
    """Remembered by the exact set of versions."""
    key = json.dumps([search.system.python, sorted({**search.pins, **new}.items()), guest.digest])
    return result_cache.remembered(
        _Ran,
        "guests",
        key,
        lambda: _Ran(trial.run(guest, new, search.environment(), search.packages.sources)),
    ).failure
