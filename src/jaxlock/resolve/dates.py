"""What becomes of a cutoff for the releases that an index gives no upload date."""

import datetime
import itertools
from collections.abc import Mapping

from packaging.version import Version

from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.releases import Release, ReleaseCache

#: How many releases a message names.
_MOST_NAMED = 12
OTHER_INDEX = "an index that gives upload dates (--index-url)"


def bounds(name: str, releases: Mapping[str, Release], cutoff: datetime.date) -> list[str]:
    """Return constraints against the releases that are known to be later than a cutoff.

    They take the place of uv's own cutoff, which would also hide every file that has no date.
    """
    # A bound that names a pre-release would make uv accept pre-releases.
    final = [x for x in releases.values() if not Version(x.version).is_prerelease]
    newest_first = (final or [*releases.values()])[::-1]
    last = [*itertools.takewhile(lambda x: not x.is_within(cutoff), newest_first)]
    others = (x for x in newest_first[len(last) :] if not x.is_within(cutoff))
    cap = (f"{name}<{Version(x.version).public}" for x in last[-1:])
    return [*cap, *(f"{name}!={x.version}" for x in others)]


def undated(versions: Mapping[str, str], index: ReleaseCache) -> dict[str, str]:
    """Return those of the versions that the index lists with no upload date."""
    every = in_parallel(index.all_releases, [*versions])
    pairs = zip(versions.items(), every, strict=True)
    return {name: v for (name, v), own in pairs if v in own and not own[v].uploaded}


def lacking(versions: Mapping[str, str]) -> str:
    """Return the words for these undated releases, to follow "the index" in a sentence."""
    named = [f"{name} {version}" for name, version in versions.items()]
    rest = f" and {len(named) - _MOST_NAMED} more" if named[_MOST_NAMED:] else ""
    return f"gives no upload date for {', '.join(named[:_MOST_NAMED])}{rest}"


def notes(
    versions: Mapping[str, str], cutoff: datetime.date | str | None, index: ReleaseCache
) -> list[str]:
    """Return a note if some of the versions that were chosen under a cutoff have no date."""
    if not cutoff or not (found := undated(versions, index)):
        return []
    return [
        f"The index {lacking(found)}, which may be later than the cutoff, {cutoff}. "
        f"For the releases of that day, use {OTHER_INDEX}, or ask for their versions."
    ]
