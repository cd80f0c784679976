"""The docs' tables of the guests: the release that works on each line, and why none does."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from jaxlock import guests
from jaxlock.catalog import Catalog, environment_name
from jaxlock.guests import Result
from scripts.docs.figures import code, period, table


@dataclass(frozen=True)
class _Cell:
    name: str
    line: str
    target: str
    result: Result
    is_stale: bool

    @property
    def title(self) -> str:
        beside = f" beside `{environment_name(self.target)}`"
        return self.name + ("" if self.target == "cpu" else beside)

    def __str__(self) -> str:
        is_latest = self.result.version and not self.result.after
        marks = ("+" if is_latest else "") + ("\\*" if self.is_stale else "")
        return (self.result.version or "none") + marks


def _cells(root: Path) -> Iterator[_Cell]:
    catalog = Catalog(root / "lockfiles")
    for line in catalog.lines():
        for target in catalog.targets(line):
            if stored := guests.read(line, target, root / "measured" / "guests"):
                is_stale = not stored.is_of(catalog.record(line, target))
                yield from (_Cell(n, line, target, x, is_stale) for n, x in stored.guests.items())


def versions(root: Path) -> str:
    cells = [*_cells(root)]
    if not cells:
        return "Not measured.\n"
    lines, titles = [*dict.fromkeys(x.line for x in cells)], sorted({x.title for x in cells})
    shown = {(x.title, x.line): str(x) for x in cells}
    rows = ([title, *(shown.get((title, line), "") for line in lines)] for title in titles)
    when = period([x.result.date for x in cells])
    star = " A star marks a result beside an earlier lock of the line."
    return (
        f"{table(['jax', *lines], rows)}\n"
        f"{sum(bool(x.result.version) for x in cells)} of these {len(cells)} cells have a release "
        f"that works. Measured by `pixi run guests` {when}."
        f"{star if any(x.is_stale for x in cells) else ''}\n"
    )


def none_works(root: Path) -> str:
    lines: dict[tuple[str, str], list[str]] = {}
    for cell in _cells(root):
        if not cell.result.version:
            lines.setdefault((cell.title, cell.result.error or ""), []).append(cell.line)
    in_order = sorted(lines.items(), key=lambda item: item[0][0])
    rows = [[title, ", ".join(names), code(error)] for (title, error), names in in_order]
    return table(["Library", "Lines", "Why none works"], rows) if rows else "Every cell has one.\n"


def summary(root: Path) -> str:
    """Return the README's sentence."""
    cells = [*_cells(root)]
    names = {x.name for x in cells}
    return (
        f"For {len(names)} more libraries, such as Equinox, NumPyro, Keras and TensorFlow, "
        "[a table](docs/compatibility.md#other-libraries)\nhas the newest release that passed a "
        "test on each line, or the reason why none does.\n"
    )
