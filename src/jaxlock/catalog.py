"""The lines that this jaxlock ships, and the names by which users ask for them."""

from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from jaxlock import platforms
from jaxlock._util import sealed
from jaxlock.errors import UsageError
from jaxlock.evidence import Evidence
from jaxlock.record import Record

__all__ = ["TARGETS", "Catalog"]

TARGETS = ("cpu", "cuda11", "cuda12", "cuda13", "tpu")

_HERE = Path(__file__).resolve().parent
#: A wheel carries the data inside the package; an editable install uses the checkout.
DATA = _HERE / "data" if (_HERE / "data").is_dir() else _HERE.parents[1]


@dataclass(frozen=True)
class Catalog:
    folder: Path = DATA / "lockfiles"

    def lines(self) -> list[str]:
        """Newest first."""
        return sorted((p.name for p in self.folder.glob("[0-9]*")), key=Version, reverse=True)

    def line(self, name: str) -> str:
        return pick_line(name, self.lines())

    def targets(self, line: str) -> list[str]:
        return [t for t in TARGETS if (self.folder / line / t / "record.json").is_file()]

    def record(self, line: str, target: str) -> Record:
        line, asked = self.line(line), target
        target = full_target(target)
        if target not in self.targets(line):
            elsewhere = [other for other in self.lines() if target in self.targets(other)]
            tip = "Choose one of those with --target."
            if elsewhere:
                tip = f"Add --line {elsewhere[0]}, the newest line with {target}."
            has = ", ".join(self.targets(line))
            raise UsageError(f"line {line} has no target {asked!r}; it has {has}", tip)
        return sealed.read_cached(Record, self.folder / line / target / "record.json")

    def evidence(self, line: str, target: str) -> Evidence:
        return Evidence.read(self.folder / line / target / "evidence.json")

    def installed_mb(self, record: Record) -> int | None:
        """The measured size, if we ship that line and target."""
        if record.target not in self.targets(record.line):
            return None
        return self.evidence(record.line, record.target).measured(platforms.current()).installed_mb

    def defects(self, line: str, target: str) -> dict[str, str]:
        """The smoke tests that are known to fail with this JAX, if we ship a line for it."""
        if target not in self.targets(line):
            return {}
        return self.evidence(line, target).measured(platforms.current()).defects

    def tool(self, name: str) -> Record:
        return Record.read(self.folder / "tools" / f"{name}.json")


def full_target(name: str) -> str:
    """`cuda` is CUDA 12, which covers the most GPUs and drivers."""
    return "cuda12" if name == "cuda" else name


def environment_name(target: str) -> str:
    """As pixi manifests name it."""
    return "cuda" if target == "cuda12" else target


def pick_line(name: str, newest_first: list[str]) -> str:
    """`0.6.2` is that line, `0.6` the newest of its series, and `current` the newest of all."""
    for line in newest_first:
        if name in ("current", line) or ("." in name and line.startswith(name + ".")):
            return line
    tip = f"Choose `current` or one of {', '.join(newest_first)}."
    raise UsageError(f"there is no line {name!r}", tip)
