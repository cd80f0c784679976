"""Solves a line for as many platforms as can have the same libraries, and notes why not others."""

import datetime
import re
from collections.abc import Mapping
from dataclasses import replace

from packaging.version import Version

from jaxlock._util.console import say
from jaxlock.record import Record, name_in
from jaxlock.registry import releases, sources
from jaxlock.resolve.messages import unwrapped
from scripts import lock
from scripts.pipeline.envs import Absent, Line
from scripts.pipeline.pixi_solver import Unsolvable
from scripts.pipeline.refusals import NotRun
from scripts.pipeline.repository import Repository

#: A first wheel for a platform that came later than this after the cutoff is of another era.
_GRACE = datetime.timedelta(days=270)


def solved(
    repository: Repository, name: str, line: Line, old: Mapping[str, Record]
) -> tuple[Line, dict[str, Record], NotRun]:
    while True:
        try:
            records, refused = lock.solved(repository.with_line(name, line), name, old, None)
        except Unsolvable as error:
            named = re.search(r"platform '([\w-]+)'", unwrapped(error.conflict))
            if not named or named[1] == line.platforms[0]:
                raise
            line = _without(line, error.name, named[1], _reason(error.conflict))
            continue
        if not (odd := lock.odd_versions(records["cpu"])):
            return line, records, refused
        platform, versions = next(iter(odd.items()))
        pins = [
            pin for pin in _portable(records["cpu"], platform, line) if pin not in line.portable
        ]
        if pins:
            say(f"Taking {', '.join(pins)}, with wheels for {platform}")
            line = replace(line, portable=(*line.portable, *pins))
        else:
            reason = f"It solves only with {', '.join(versions)}, which we have not tested."
            line = _without(line, "cpu", platform, reason)
        # Preferring the last versions would keep the odd ones.
        old = {t: _first_platform_everywhere(record) for t, record in records.items()}


def _first_platform_everywhere(record: Record) -> Record:
    first = record.first
    locks = {p: replace(lock, wheels=first.wheels) for p, lock in record.platforms.items()}
    return replace(record, platforms=locks)


def _without(line: Line, target: str, platform: str, reason: str) -> Line:
    say(f"Leaving out {target} on {platform}: {reason}")
    gone = [Absent(t, reason, p) for t in line.targets for p in line.platforms]
    (absent,) = (each for each in gone if (each.target, each.platform) == (target, platform))
    kept = tuple(p for p in line.platforms if p != platform or target != "cpu")
    return replace(line, platforms=kept, absent=(*line.absent, absent))


def _reason(conflict: str) -> str:
    text = unwrapped(conflict)
    if found := re.search(r"No candidates were found for ([\w-]+)", text):
        return f"The channel had no such {found[1]} for it."
    if found := re.search(
        r"([\w.-]+)(?:\[[\w,-]*\])?[=<>]\S* (?:has|have) no (?:usable )?wheels", text
    ):
        return f"{found[1]} has no wheel for it."
    return "The requirements do not solve there."


def _portable(record: Record, platform: str, line: Line) -> list[str]:
    """For each tested wheel that a platform lacks, the first later release that it has."""
    pins = []
    for wheel in record.first.wheels:
        if wheel.filename.endswith(("-any.whl", ".tar.gz")) or not line.cutoff:
            continue
        if wheel.name in map(name_in, line.portable):
            continue
        there = [
            release
            for release in releases.look_up(wheel.name, sources.public()).values()
            if Version(release.version) >= Version(wheel.version)
            and release.wheel(line.python, platform)
        ]
        if there and there[0].version != wheel.version and there[0].day <= line.cutoff + _GRACE:
            pins.append(f"{wheel.name}=={there[0].version}")
    return pins
