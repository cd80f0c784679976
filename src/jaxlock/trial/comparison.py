"""Compares what a command printed on an old and a new side, and errs towards "differs".

Both streams count, with their words and their numbers. Noise is what differs between the runs of
the old side. A unit or a word such as "elapsed" never excuses a value that those runs agree on.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from jaxlock._util.console import short
from jaxlock.trial.printed import Line, Number, lines_of
from jaxlock.trial.result import MOST_KEPT, Run

#: A number with so many digits may differ by one in the last, as rounding can cause.
_ROUNDED_FROM = 4
#: A value that varies still differs if it lies so many times its range away from the old runs.
_SPREADS = 10
#: The most runs of the old side, if a difference may be the clock's, or noise that was too rare.
_RUNS_FOR_A_DRIFT, _RUNS_FOR_RARE_NOISE = 3, 5
NOTHING = "(nothing)"

Shape = tuple[str | None, ...]


class Difference(NamedTuple):
    old: str
    new: str
    number: Number | None
    """The new side's, or None if the words differ."""
    runs_to_be_sure: int


@dataclass
class Comparison:
    differences: list[Difference] = field(default_factory=list)
    numbers: int = 0
    """How many were compared. NaN and infinity do not count."""
    words: int = 0
    noisy: dict[str, None] = field(default_factory=dict)
    """The lines of which something was left out, since the old runs differ in it."""
    unexplained: str | None = None
    """One of those lines in which what varies may be a result."""
    has_result: bool = False
    """Whether a number was compared that does not look like a count or a setting."""

    @property
    def unseeded(self) -> str | None:
        """A line that shows that the command is not seeded, if too little else was compared."""
        return None if self.has_result else self.unexplained


class Baseline:
    """The runs of the old side, from which the noise is known."""

    def __init__(
        self,
        again: Callable[[int], Run],
        first: Sequence[Run],
        tolerance: float,
        ignore: Sequence[str],
    ) -> None:
        """`first` are two runs or more. `again` returns a further one, given how many there are."""
        self._again, self._tolerance, self._ignore = again, tolerance, [*map(re.compile, ignore)]
        self._runs = [self._lines(run) for run in first]

    def itself(self) -> Comparison:
        """Compare the old side with itself, which shows how much can be compared at all."""
        return self._compared(self._runs[0])

    def compare(self, run: Run) -> Comparison:
        """Compare a run with the old side, rerunning that while the differences may be noise."""
        lines = self._lines(run)
        while True:
            found = self._compared(lines)
            wanted = min((each.runs_to_be_sure for each in found.differences), default=0)
            if len(self._runs) >= wanted:
                return found
            self._runs.append(self._lines(self._again(len(self._runs))))

    def alike(self, one: Run, other: Run) -> bool:
        """Return whether two runs depart from the old side in the same way."""
        departures = [self._compared(self._lines(run)).differences for run in (one, other)]
        if len(departures[0]) != len(departures[1]):
            return False
        return all(
            _agree(a.number, b.number, self._tolerance) if a.number and b.number else a == b
            for a, b in zip(*departures, strict=True)
        )

    def _lines(self, run: Run) -> list[Line]:
        return [x for x in lines_of(run) if not any(each.search(x.text) for each in self._ignore)]

    def _compared(self, new: list[Line]) -> Comparison:
        """Compare a run's lines with the old runs'. Lines are paired by their shapes."""
        found, mask = Comparison(), _masking(self._runs)
        *olds, new = ([*map(mask, lines)] for lines in (*self._runs, new))
        *old_groups, new_groups = map(_by_shape, (*olds, new))
        known = dict.fromkeys(shape for groups in old_groups for shape in groups)
        # A shape is steady if every old run printed it equally often.
        steady = {x for x in known if len({len(groups.get(x, ())) for groups in old_groups}) == 1}
        missing: list[Line] = []
        added = [line for line in new if line.shape not in known]
        for shape in known:
            before = [groups.get(shape, []) for groups in old_groups]
            _note_noisy_words(max(before, key=len)[0], shape in steady, found)
            if shape in steady:
                after = new_groups.get(shape, [])
                missing += before[0][len(after) :]
                added += after[len(before[0]) :]
                found.words += len(before[0]) * len([*filter(None, shape[1:])])
                self._compare_numbers([*zip(*before, strict=True)], after, found)
        pairs = [*itertools.zip_longest(missing, added)] or _reordered(olds, new, steady)
        texts = ([each.text if each else NOTHING for each in pair] for pair in pairs)
        found.differences += (Difference(a, b, None, _RUNS_FOR_A_DRIFT) for a, b in texts)
        return found

    def _compare_numbers(
        self, olds: list[tuple[Line, ...]], new: list[Line], found: Comparison
    ) -> None:
        """Compare the lines of one shape. Each of `olds` is one line from every old run."""
        values = [[*zip(*(x.numbers for x in versions), strict=True)] for versions in olds]
        varying = [[not self._all_agree(old) for old in row] for row in values]
        # A timing that is printed at every step can be the same at one of them by chance.
        noisy_columns = [any(column) for column in zip(*varying, strict=True)]
        for versions, row, varies, line in zip(olds, values, varying, new, strict=False):
            # The hour in a name such as 12-30-59 stays the same for a while.
            drifting = {old[0].field for old, x in zip(row, varies, strict=True) if x}
            for column, (old, number) in enumerate(zip(row, line.numbers, strict=True)):
                first = old[0]
                is_whole = all(each.is_whole for each in (*old, number))
                is_noise = (first.is_measure and noisy_columns[column]) or (
                    is_whole and first.field in drifting
                )
                if is_noise or varies[column]:
                    found.noisy[versions[0].text] = None
                    if not first.is_measure:
                        found.unexplained = found.unexplained or versions[0].text
                    if is_noise or _is_near(old, number):
                        continue
                    runs = _RUNS_FOR_RARE_NOISE
                else:
                    found.numbers += math.isfinite(float(first.text))
                    found.has_result |= first.is_plain and _significant(first.text.rstrip("0")) > 1
                    if _agree(first, number, self._tolerance):
                        continue
                    runs = (
                        _RUNS_FOR_RARE_NOISE if first.is_measure else _RUNS_FOR_A_DRIFT * is_whole
                    )
                found.differences.append(Difference(versions[0].text, line.text, number, runs))

    def _all_agree(self, numbers: Sequence[Number]) -> bool:
        first = numbers[0]
        if first.is_measure or abs(float(first.text)) > 1e9:  # it may be the time of day
            return all(each.text == first.text for each in numbers)
        return all(_agree(first, each, self._tolerance) for each in numbers[1:])


def too_long(run: Run) -> str | None:
    """Return why a run cannot be compared, if it printed too much."""
    message = f"the command prints over {MOST_KEPT // 2**20} MB, too much to compare"
    return message if run.cut else None


def left_out(comparison: Comparison) -> str | None:
    """Return a sentence on the noise, if there was any."""
    if not (example := comparison.unexplained or next(iter(comparison.noisy), None)):
        return None
    count = len(comparison.noisy)
    lines = "one line:" if count == 1 else f"{count} lines, such as"
    return f"Ignored what varies between runs of the old versions in {lines} `{short(example)}`."


def _masking(runs: Sequence[list[Line]]) -> Callable[[Line], Line]:
    """Return a function that blanks the words of a line in which the old runs differ."""
    shapes = [{line.shape for line in lines} for lines in runs]
    common = set.intersection(*shapes)
    templates: dict[tuple[int, frozenset[int]], set[Shape]] = defaultdict(set)
    first, *others = ([line for line in lines if line.shape not in common] for lines in runs)
    for one, other in (pair for lines in others for pair in zip(first, lines, strict=False)):
        if len(one.shape) == len(other.shape) and one.shape[0] == other.shape[0]:
            pairs = enumerate(zip(one.shape, other.shape, strict=True))
            places = frozenset(place for place, (a, b) in pairs if a != b)
            templates[len(one.shape), places].add(one.without(places).shape)
    widest_first = sorted(templates, key=lambda key: -len(key[1]))

    def mask(line: Line) -> Line:
        for length, places in widest_first if line.shape not in common else ():
            if (
                length == len(line.shape)
                and line.without(places).shape in templates[length, places]
            ):
                return line.without(places)
        return line

    return mask


def _note_noisy_words(line: Line, is_steady: bool, found: Comparison) -> None:
    """Note a line as noisy if the old runs differ in its words, or in how often they print it."""
    if is_steady and None not in line.shape:
        return
    found.noisy[line.text] = None
    if line.may_hide_a_result if is_steady else any(x.is_plain for x in line.numbers):
        found.unexplained = found.unexplained or line.text


def _by_shape(lines: list[Line]) -> dict[Shape, list[Line]]:
    groups = defaultdict(list)
    for line in lines:
        groups[line.shape].append(line)
    return groups


def _reordered(
    olds: list[list[Line]], new: list[Line], steady: set[Shape]
) -> list[tuple[Line | None, Line | None]]:
    """Return the first line that has moved, unless the old runs have no fixed order either."""
    first, *others, last = ([x for x in lines if x.shape in steady] for lines in (*olds, new))

    def moved(lines: list[Line]) -> Iterator[tuple[Line | None, Line | None]]:
        return ((a, b) for a, b in zip(first, lines, strict=True) if a.shape != b.shape)

    return [] if any(any(moved(lines)) for lines in others) else [*itertools.islice(moved(last), 1)]


def _agree(old: Number, new: Number, tolerance: float) -> bool:
    before, after = float(old.text), float(new.text)
    if old.is_whole and new.is_whole:
        return Decimal(old.text) == Decimal(new.text)
    if not (math.isfinite(before) and math.isfinite(after)):
        return str(before) == str(after)
    rounding = min(map(_last_place, (old.text, new.text)))
    return math.isclose(before, after, rel_tol=tolerance, abs_tol=rounding)


def _is_near(old: Sequence[Number], new: Number) -> bool:
    values = [float(each.text) for each in old]
    margin = _SPREADS * (max(values) - min(values))
    # The clock goes on while the new side is installed.
    return (
        1e9 < min(values) < 1e10 or min(values) - margin <= float(new.text) <= max(values) + margin
    )


def _significant(text: str) -> int:
    return len(text.lower().partition("e")[0].replace(".", "").lstrip("-+0"))


def _last_place(text: str) -> float:
    digits, _, exponent = text.lower().partition("e")
    if _significant(text) < _ROUNDED_FROM:
        return 0
    return float(f"1.01e{int(exponent or 0) - len(digits.partition('.')[2])}")
