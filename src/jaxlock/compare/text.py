"""Words a comparison, for `compare`, `migrate --check` and `bisect --output`.

The rows quote the user's source and file names, so the caller must make them printable.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jaxlock._util.console import short
from jaxlock.compare.report import CompareReport, Difference, Kind, Value

SAME_MATHEMATICS = "From the same weights and draws, the mathematics is the same."

_KINDS: dict[Kind, str] = {
    "random_draws": "other random draws",
    "initial_weights": "other initial weights",
    "type_or_shape": "another type or shape",
    "mathematics": "other mathematics",
    "rounding": "rounding that grew",
    "compiled": "a compiled result that is not the eager one",
    "input": "data that differed before JAX received it",
    "output": "a printed number that no value of JAX's explains",
    "unseeded": "a value that is not seeded",
    "error": "an error",
}
#: How many places, calls or callers one row names, unless the report is verbose.
_IN_A_ROW = 3


@dataclass(frozen=True)
class Wording:
    """The parts of a report's text, in the order in which they are shown."""

    report: CompareReport
    sides: tuple[str, str] | None = None
    """What to call the old and the new side, if not by their releases of JAX."""
    compiled: bool = False
    """Whether the sides are the eager and the compiled results of one release."""
    verbose: bool = False

    @property
    def _names(self) -> tuple[str, str]:
        if self.compiled:
            return "eager", "compiled"
        return self.sides or (f"jax {self.report.old}", f"jax {self.report.new}")

    def verdict(self) -> str:
        report, first, (old, new) = self.report, self.report.first, self._names
        both = f"The values on {old} and {new}"
        if self.compiled:
            old = new = f"jax {report.new}"
            both = f"The compiled and the eager results on {new}"
        if not first:
            if report.same:
                return f"{both} are the same."
            if not report.values:
                return f"{both} were not compared, so this is no pass."
            return f"{both} were compared only in part, so this is no pass. That part agrees."
        at = f" at {_place(first)}" if first.file else ""
        if first.kind == "unseeded":
            return f"The program is not seeded: two runs on {old} differ{at}. Seed it to compare."
        if first.kind == "error":
            return f"The command fails on {new}{at}, before any value differs."
        kind = "" if first.kind == "compiled" else f": {_KINDS[first.kind]}"
        return f"{both} differ{at and ', first' + at}{kind}."

    def first(self) -> list[str]:
        """Return the rows on the first difference, without its known causes."""
        return [f"  {x}" for x in self._in_full(self.report.first)] if self.report.first else []

    def known(self) -> list[str]:
        return [f"  {each}" for each in self.report.first.known] if self.report.first else []

    def further(self) -> list[list[str]]:
        """Return the rows of each later difference, or of each group with one kind and cause."""
        first, later = self.report.first, self.report.differences[1:]
        if self.verbose:
            return [[*self._entry_in_full(each)] for each in later]
        groups: dict[tuple[Kind, tuple[str, ...]], list[Difference]] = {}
        for each in later:
            groups.setdefault((each.kind, each.known), []).append(each)
        told, entries = {*(first.known if first else ())}, []
        for (kind, known), alike in groups.items():
            calls = self._some([short(each.call, 40) for each in alike if each.call])
            places = self._some([*map(_place, alike)])
            rows = [f"  {places}: {_KINDS[kind]}{calls and ', in ' + calls}."]
            if kind == "error" and alike[0].detail:
                rows.append(f"    {short(alike[0].detail)}")
            elif untold := [each for each in known if each not in told]:
                rows.append(f"    {untold[0]}")
                told.add(untold[0])
            elif known:
                rows[0] += " Its known cause is named above."
            entries.append(rows)
        return entries

    def further_heading(self) -> str:
        count = len(self.report.differences) - 1
        return f"Going on from the {self._names[0]} values, {_counted(count, 'more difference')}:"

    def extent(self) -> Iterator[str]:
        """Yield the rows on how much was compared."""
        report = self.report
        if report.differences and not report.complete:
            yield "The comparison stopped before the program's end, so more may differ."
        elif report.differences and report.same_mathematics:
            yield SAME_MATHEMATICS
        if report.values:
            yield (
                f"Compared {_counted(report.values, 'array')} with "
                f"{_counted(report.elements, 'element')}, "
                f"from {_counted(report.lines, 'line')} of your code."
            )

    def _entry_in_full(self, difference: Difference) -> Iterator[str]:
        yield f"  {_place(difference)}: {_KINDS[difference.kind]}."
        yield from (f"    {row}" for row in (*self._in_full(difference), *difference.known))

    def _in_full(self, each: Difference) -> Iterator[str]:
        if each.file:
            visit = f", visit {each.visit:,}" if each.visit else ""
            source = short(each.source or each.call, 400 if self.verbose else 100)
            yield f"{_place(each)}{visit}{source and ': ' + source}"
        if call := " ".join(self._call(each)):
            yield call
        width = max(map(len, self._names))
        for name, value in zip(self._names, (each.old, each.new), strict=True):
            if value:
                yield f"{name:>{width}}: {_value(value, each.index)}"
        if amount := " ".join(_amount(each)):
            yield amount
        if each.called_from:
            yield f"It was called from {self._some(each.called_from)}."
        yield from each.detail.splitlines()

    def _call(self, each: Difference) -> Iterator[str]:
        """Yield the sentences on which call it is, and on which of its values differs."""
        if each.call and each.call != each.source:
            outer = self._some([name for name in each.names if name != each.call])
            yield f"The call is {short(each.call, 100)}{outer and ', with ' + outer}."
        if each.arguments:
            given = [_value(x, ()) for x in each.arguments[:_IN_A_ROW]]
            more = " and more" if len(each.arguments) > len(given) else ""
            yield f"It was given {', '.join(given)}{more}."
        if each.part:
            yield f"What differs is {each.part}."
        if each.package not in ("", "jax"):
            yield f"The values part in {each.package}."

    def _some(self, names: Sequence[str]) -> str:
        every = [*dict.fromkeys(names)]
        if self.verbose or len(every) <= _IN_A_ROW:
            return ", ".join(every)
        return f"{', '.join(every[:_IN_A_ROW])} and {len(every) - _IN_A_ROW} more"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _place(each: Difference) -> str:
    return f"{each.file}:{each.line}" if each.file and each.line else each.file or "Elsewhere"


def _value(value: Value, index: Sequence[int]) -> str:
    array = f"{value.dtype}[{','.join(map(str, value.shape))}]" if value.dtype else ""
    at = f" at {[*index]}" if index else ""
    element = f"{short(value.element, 100)}{at}" if value.element else ""
    return ", ".join(filter(None, [array, element]))


def _amount(each: Difference) -> Iterator[str]:
    """Yield the sentences on how many elements differ, how far and how often."""
    if each.differing:
        verb = "differs" if each.differing == 1 else "differ"
        far = ""
        if each.distance and math.isfinite(each.distance):
            far = f", the worst by {each.distance:.2g} of the larger value"
        yield f"{each.differing:,} of {_counted(each.size, 'element')} {verb}{far}."
    if each.times > 1:
        yield f"That happens at {each.times:,} visits."
