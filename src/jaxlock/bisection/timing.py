"""Whether one command is slower than another by a factor, from pairs of timed runs."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

FEWEST_PAIRS, MOST_PAIRS = 3, 10
#: Student's t for a two-sided 95% interval, by the number of pairs.
_T = {3: 4.30, 4: 3.18, 5: 2.78, 6: 2.57, 7: 2.45, 8: 2.36, 9: 2.31, 10: 2.26}


class Ratio(NamedTuple):
    """A geometric mean, with its 95% interval."""

    mean: float
    least: float
    most: float

    def reaches(self, factor: float) -> bool | None:
        """Return None if the noise is too large to tell."""
        return True if self.least >= factor else False if self.most < factor else None

    def __str__(self) -> str:
        return (
            f"{self.mean:.2f} times as long as the good end ({self.least:.2f} to {self.most:.2f})"
        )


def ratio(pairs: Sequence[tuple[float, float]]) -> Ratio:
    """Return the second time over the first. The two of a pair ran under much the same load."""
    logs = [math.log(other / reference) for reference, other in pairs]
    mean = statistics.fmean(logs)
    spread = _T[len(logs)] * statistics.stdev(logs) / math.sqrt(len(logs))
    return Ratio(math.exp(mean), math.exp(mean - spread), math.exp(mean + spread))
