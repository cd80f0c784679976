"""How a repository fits one line, and which uses set the bounds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from jaxlock import api
from jaxlock.api import release_sets
from jaxlock.candidates.faults import Fault
from jaxlock.diagnosis.advice import in_words

#: How many of the reasons that rule out other lines a report gives, on each side.
SHOWN = 3
#: `fails`: on this line. `warning`: it fails too, in code that the project can do without.
#: `blocks_newer` and `blocks_older`: it works on this line, and not on those. `note`: the rest.
Effect = Literal["fails", "warning", "blocks_newer", "blocks_older", "note"]


@dataclass(frozen=True)
class Reason:
    """Why a line was or was not taken. `init --json` prints these fields."""

    message: str
    file: str | None = None
    line: int | None = None
    """The line number."""
    symbol: str | None = None
    package: str | None = None
    effect: Effect = "note"


def reason_for(fault: Fault, line: str, effect: Effect) -> Reason:
    works = f", which works in {_working(fault, line)}" if fault.lacking else ""
    return Reason(f"{fault}{works}.", fault.file, fault.line, fault.symbol, fault.package, effect)


@dataclass(frozen=True)
class Fit:
    line: str
    faults: tuple[Fault, ...]
    """Of the repository and of the releases that this line would get, wherever they fail."""
    later: dict[str, str] = field(default_factory=dict)
    """The dependencies that work on this line only at a release past its cutoff."""
    judged: dict[str, str] = field(default_factory=dict)
    """The release of each other dependency whose source was read."""

    @property
    def here(self) -> list[Fault]:
        """The faults that fail on this line."""
        return [fault for fault in self.faults if fault.fails_on(self.line)]

    @property
    def fits(self) -> bool:
        """Whether nothing rules the line out. A dependency's function may never be called."""
        return not any(fault.at_import or not fault.package for fault in self.here)

    def releases(self) -> int:
        """Return the unbroken run of releases around the line on which nothing more fails."""
        index = api.load()
        working = index.every
        for fault in self.faults:
            if not fault.fails_on(self.line):
                working = release_sets.without(working, fault.failing)
        return next((run for run in release_sets.runs(working) if run & index.bit(self.line)), 0)

    def range(self) -> tuple[str | None, str | None]:
        """Return the oldest and newest JAX that the code suits. None is an open end."""
        run = self.releases()
        return _ends(run) if self.fits and run else (None, None)

    def reasons(self) -> Iterator[Reason]:
        """Yield all that fails on the line, and then what fails just outside its releases."""
        run, here = self.releases(), self.here
        for fault in _first_of_each(here):
            needed = fault.at_import or not fault.package
            yield reason_for(fault, self.line, "fails" if needed else "warning")
        if not run:  # the API index does not know this release
            return
        edges: dict[Effect, int] = {"blocks_older": release_sets.previous(run)}
        edges["blocks_newer"] = release_sets.following(run)
        for effect, edge in edges.items():
            beyond = (x for x in self.faults if x.failing & edge and x not in here)
            yield from (reason_for(x, self.line, effect) for x in _first_of_each(beyond)[:SHOWN])


def _first_of_each(faults: Iterable[Fault]) -> list[Fault]:
    by_symbol: dict[str, Fault] = {}
    for fault in faults:
        by_symbol.setdefault(fault.symbol, fault)
    return [*by_symbol.values()]


def _ends(run: int) -> tuple[str | None, str | None]:
    every, inside = api.load().releases, api.load().among(run)
    first, last = inside[0], inside[-1]
    return None if first == every[0] else first.version, None if last == every[-1] else last.version


def _working(fault: Fault, line: str) -> str:
    """Return, in words, the run of releases nearest to the line on which a use works."""
    index = api.load()
    here = index.bit(line)
    runs = release_sets.runs(release_sets.without(index.every, fault.failing | fault.lacking))
    if not runs:
        return "no release"
    nearest = min(runs, key=lambda run: 0 if run & here else release_sets.distance(here, run))
    return in_words(_ends(nearest))
