"""A binary search between a good end and a bad one, which steps round what cannot be judged."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from jaxlock.trial.result import Failure

Judgement = Literal["good", "bad", "skip"]


@dataclass(frozen=True)
class Verdict:
    outcome: Judgement
    reason: str = ""
    ran: bool = True
    """False if it could not be installed."""
    other_failure: Failure | None = None
    """How it failed, if that is not what is being looked for."""


def narrow(count: int, judge: Callable[[int], Verdict]) -> tuple[int, int]:
    """Return the last good position and the first bad one. 0 is good, and the last is bad."""
    good, bad, skipped = 0, count - 1, dict[int, Verdict]()
    while untested := _stretches(good, bad, skipped):
        longest = max(untested, key=len)
        verdict = judge(middle := longest[len(longest) // 2])
        if verdict.outcome == "good":
            good = middle
        elif verdict.outcome == "bad":
            bad = middle
        else:
            skipped[middle] = verdict
    return good, bad


def _stretches(good: int, bad: int, skipped: Mapping[int, Verdict]) -> list[list[int]]:
    """Return the untested positions, split at each one that ran and was skipped.

    Its neighbours are likely to be skipped too, so the search moves away from it. Between two that
    fail in the same other way, nothing is tried.
    """
    walls = [good, *sorted(x for x in skipped if good < x < bad and skipped[x].ran), bad]
    stretches = []
    for start, end in itertools.pairwise(walls):
        one, other = (skipped[x].other_failure if x in skipped else None for x in (start, end))
        if not (one and other and one.is_like(other)):
            stretches.append([x for x in range(start + 1, end) if x not in skipped])
    return [each for each in stretches if each]
