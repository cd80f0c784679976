"""How a repository fits one line, and which uses set the bounds."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from jaxlock import api
from jaxlock.api import layout
from jaxlock.diagnosis.ways import in_words
from jaxlock.project.library import Fault

SHOWN = 3


@dataclass(frozen=True)
class Reason:
    message: str
    file: str | None = None
    line: int | None = None
    symbol: str | None = None
    package: str | None = None


@dataclass(frozen=True)
class Fit:
    line: str
    faults: tuple[Fault, ...]
    """Of the repository and of the releases that this line would get, wherever they fail."""
    later: dict[str, str] = field(default_factory=dict)
    """The dependencies that work here only at another release than the cutoff gives."""
    judged: dict[str, str] = field(default_factory=dict)
    """The release of each dependency whose source was read."""

    @property
    def here(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.failing & api.load().bit(self.line)]

    @property
    def fits(self) -> bool:
        """A dependency's function may never be called, so that alone rules no line out."""
        return not any(fault.at_import or not fault.package for fault in self.here)

    def releases(self) -> int:
        """The unbroken run around the line on which nothing fails that works on the line."""
        index = api.load()
        bit, ruled_out = index.bit(self.line), 0
        for fault in self.faults:
            ruled_out |= 0 if fault.failing & bit else fault.failing
        runs = ((2 << last) - (1 << first) for first, last in layout.runs(index.every & ~ruled_out))
        return next((run for run in runs if run & bit), 0)

    def range(self) -> tuple[str | None, str | None]:
        index, run = api.load(), self.releases()
        if not self.fits or not run:
            return None, None
        found = index.among(run)
        oldest = None if run & 1 else found[0].version
        return oldest, None if found[-1] == index.releases[-1] else found[-1].version

    def reasons(self) -> Iterator[Reason]:
        index, run = api.load(), self.releases()
        below, above = (run & -run) >> 1, 1 << run.bit_length()
        said: set[Fault] = set()
        for edge in (index.bit(self.line), below, above):
            at_edge = {fault.symbol: fault for fault in self.faults[::-1] if fault.failing & edge}
            shown = [f for f in [*at_edge.values()][::-1] if edge & run or f not in self.here]
            for fault in (fault for fault in shown[:SHOWN] if fault not in said):
                said.add(fault)
                message = f"{fault}, which works in {_working(fault, self.line)}."
                message = message if fault.lacking else f"{fault}."
                yield Reason(message, fault.file, fault.line, fault.symbol, fault.package)


def _working(fault: Fault, line: str) -> str:
    index = api.load()
    at = index.bit(line).bit_length() - 1
    runs = [*layout.runs(index.every & ~fault.failing & ~fault.lacking)]
    if not runs:
        return "no release"
    first, last = min(runs, key=lambda run: max(run[0] - at, at - run[1]))
    newest = index.releases[last].version if last + 1 < len(index.releases) else None
    return in_words((index.releases[first].version if first else None, newest))
