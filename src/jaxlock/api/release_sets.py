"""Operations on sets of releases, so that no other package needs to know how they are stored.

A set is an int with one bit for each release of an index, the oldest lowest. `&` and `|` are
intersection and union, and 0 is the empty set. A single release is a set of one.
"""

import re


def oldest(releases: int) -> int:
    return releases & -releases


def newest(releases: int) -> int:
    return 1 << releases.bit_length() >> 1


def is_single(releases: int) -> bool:
    return releases.bit_count() == 1


def without(releases: int, others: int) -> int:
    return releases & ~others


def older_than(releases: int, others: int) -> int:
    """Return those of `releases` that came before all the others."""
    return releases & oldest(others) - 1


def newer_than(releases: int, others: int) -> int:
    """Return those of `releases` that came after all the others."""
    return releases & -(1 << others.bit_length())


def previous(releases: int) -> int:
    """Return the release just before the oldest of these, if there is one."""
    return oldest(releases) >> 1


def following(releases: int) -> int:
    """Return the release just after the newest of these, which the index may not have."""
    return 1 << releases.bit_length()


def ends_later(releases: int, others: int) -> bool:
    """Whether the newest release that is in only one of the two sets is in the first."""
    return releases > others


def distance(release: int, others: int) -> int:
    """Return how many releases lie from this one to the nearer end of the others."""
    return min(abs(end.bit_length() - release.bit_length()) for end in (others, oldest(others)))


def nearest_run(runs: list[int], releases: int) -> int:
    """Return the run that is nearest to a single release. For any other set, return the newest."""
    if is_single(releases):
        return min(runs, key=lambda run: distance(releases, run), default=0)
    return runs[-1] if runs else 0


def runs(releases: int) -> list[int]:
    """Split a set into its unbroken runs, oldest first."""
    oldest_first = f"{releases:b}"[::-1]
    return [(1 << run.end()) - (1 << run.start()) for run in re.finditer("1+", oldest_first)]
