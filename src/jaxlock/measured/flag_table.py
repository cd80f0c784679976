"""The flags that each jaxlib accepts in XLA_FLAGS, as `pixi run index` measures and stores them."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from jaxlock._util import sealed
from jaxlock.catalog import DATA

FILE = Path("measured", "xla_flags.json")


@dataclass(frozen=True)
class FlagTable:
    jaxlibs: tuple[str, ...] = ()
    """The releases that were measured, oldest first."""
    flags: dict[str, dict[str, str]] = field(default_factory=dict)
    """By flag, what it takes in each run of releases, such as `{"0.4.13 to 0.5.3": "bool"}`.

    A flag takes `bool`, `int`, `float`, `text`, or enumerated values with `|` between them.
    """

    @staticmethod
    def from_releases(measured: Mapping[str, Mapping[str, str]]) -> "FlagTable":
        """Return the table for what each flag takes in each jaxlib."""
        jaxlibs = sorted(measured, key=Version)
        flags: dict[str, dict[str, str]] = {}
        for name in sorted({name for each in measured.values() for name in each}):
            taken = [(jaxlib, measured[jaxlib].get(name)) for jaxlib in jaxlibs]
            for takes, pairs in itertools.groupby(taken, key=lambda pair: pair[1]):
                run = [jaxlib for jaxlib, _ in pairs]
                if takes:
                    flags.setdefault(name, {})[f"{run[0]} to {run[-1]}"] = takes
        return FlagTable(tuple(jaxlibs), flags)

    def history(self, name: str) -> dict[str, str]:
        """Return what a flag takes in each jaxlib that has it, oldest first."""
        found: dict[str, str] = {}
        for run, takes in self.flags.get(name, {}).items():
            first, last = map(self.jaxlibs.index, run.split(" to "))
            found |= dict.fromkeys(self.jaxlibs[first : last + 1], takes)
        return found

    def by_release(self) -> dict[str, dict[str, str]]:
        """Return what each flag takes in each jaxlib."""
        found: dict[str, dict[str, str]] = {jaxlib: {} for jaxlib in self.jaxlibs}
        for name in self.flags:
            for jaxlib, takes in self.history(name).items():
                found[jaxlib][name] = takes
        return found


def read(root: Path = DATA) -> FlagTable:
    return sealed.read_cached(FlagTable, root / FILE)
