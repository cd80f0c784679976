"""The search for one library's range of working releases on a line."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from packaging.requirements import Requirement
from packaging.version import Version

from jaxlock._util.console import say
from jaxlock.compatibility import Failure, Span
from jaxlock.record import normalise
from scripts.pipeline import edge_search
from scripts.pipeline.envs import Hold
from scripts.pipeline.workbench import Selection, Workbench

Side = Literal["oldest", "newest"]
SIDES: tuple[Side, ...] = ("oldest", "newest")
BELOW_JAX = ("numpy", "scipy")


class LibraryRange:
    """The releases between the nearest known failure on each side of the line's own release."""

    def __init__(self, bench: Workbench, package: str) -> None:
        self._bench, self.package, self.locked = bench, package, bench.locked[package]
        self.known = {candidate.version: candidate for candidate in bench.candidates(package)}
        self._passed, self._failed = set[str](), dict[str, Failure]()

    def recall(self, span: Span) -> None:
        """Take over the results of an earlier measurement of the same line."""
        self._passed |= self.known.keys() & span.passed
        # The line may no longer have the hold.
        real = {v: failure for v, failure in span.failed.items() if failure.check != "hold"}
        self._failed |= {v: failure for v, failure in real.items() if v in self.known}

    def stop_at(self, holds: Iterable[Hold]) -> None:
        """End the range where a hold does, and run the hold's check on the release beyond."""
        for hold in holds:
            bound = Requirement(hold.requirement)
            for side in SIDES if normalise(bound.name) == self.package else ():
                beyond = next((v for v in self._row(side) if v not in bound.specifier), None)
                if beyond and self._passes(beyond, [Selection(hold.check)]):
                    self._failed[beyond] = Failure("hold", f"The line holds {bound}. {hold.reason}")

    def search(self, words: str, hint: Span | None) -> None:
        """Find both edges with the library's own tests, starting from those of `hint`."""

        def passes(version: str) -> bool:
            if version in self._passed or self._passes(version, [Selection("libraries", words)]):
                self._passed.add(version)
            return version in self._passed

        for side in SIDES:
            row, start = self._row(side), None
            if hint:
                near, closed = (
                    (hint.oldest, hint.before) if side == "oldest" else (hint.newest, hint.after)
                )
                # Where the hint's run reached the end of its row, look at the end of this one.
                start = len(row) - 1 if not closed else row.index(near) if near in row else 0
            edge_search.run_length(row, passes, start)

    def retreat(self, side: Side, tests: Sequence[Selection]) -> bool:
        """Move an end inwards until it passes these tests. Return whether it had to move.

        With no tests, the release need only resolve.
        """
        row, end = self._row(side), self.end(side)
        edge_search.run_length(row, lambda version: self._passes(version, tests), len(row) - 1)
        return self.end(side) != end

    def end(self, side: Side) -> str:
        return [self.locked, *self._row(side)][-1]

    def span(self) -> Span:
        """Return the range as it is stored, which is true once both ends are confirmed."""
        older, newer = self._row("oldest"), self._row("newest")
        within = [*reversed(older), self.locked, *newer]
        passed = {*self._passed, within[0], self.locked, within[-1]}
        return Span(
            self.locked,
            within[0],
            within[-1],
            passed=tuple(version for version in within if version in passed),
            inferred=tuple(version for version in within if version not in passed),
            failed={
                version: self._failed[version] for version in sorted(self._failed, key=Version)
            },
            before=next(iter(self._outwards("oldest")[len(older) :]), None),
            after=next(iter(self._outwards("newest")[len(newer) :]), None),
            declared=tuple(version for version, each in self.known.items() if each.declared),
        )

    def _outwards(self, side: Side) -> list[str]:
        """Return every release on one side of the line's own, the nearest first."""
        if side == "oldest":
            return [v for v in reversed(self.known) if Version(v) < Version(self.locked)]
        return [v for v in self.known if Version(v) > Version(self.locked)]

    def _row(self, side: Side) -> list[str]:
        """Return those of them that come before the first known failure."""
        every = self._outwards(side)
        return every[: next((n for n, v in enumerate(every) if v in self._failed), len(every))]

    def _passes(self, version: str, tests: Sequence[Selection]) -> bool:
        failure = self._bench.trial(self.package, self.known[version], tests)
        if failure or tests:
            say(f"  {self.package} {version}: {failure.error if failure else 'passes'}")
        if failure:
            self._failed[version] = failure
        return not failure


def limits(holds: Sequence[Hold], ranges: Mapping[str, LibraryRange]) -> list[str]:
    """Return the bounds on whatever a swapped library brings along.

    One that needs a newer NumPy or SciPy must not get a release that JAX itself fails on.
    """
    spans = {package: ranges[package].span() for package in BELOW_JAX if package in ranges}
    caps = [f"{package}<={span.newest}" for package, span in spans.items() if span.after]
    return [*(hold.requirement for hold in holds), *caps]
