"""Which releases of which libraries install beside each JAX, on each hardware.

The compatibility tables say what works on linux-64. An offer adds what an installer needs: that the
declared requirements hold, and that every package has a wheel. `questions` lists what the page
may offer, and `resolving` answers that from the index, so that the build itself needs no network.
"""

from dataclasses import dataclass
from pathlib import Path

from jaxlock._util import sealed


@dataclass(frozen=True)
class Offer:
    """One release of a library, on the hardware for which the answer is the same."""

    name: str
    version: str
    hardware: str = ""
    """The ids, separated by spaces. It is empty for all the hardware that the JAX has."""
    pins: str = ""
    """What to install on top of the lock, as NAME==VERSION separated by spaces."""
    obstacle: str = ""
    """Why it does not install. It then has no pins."""
    shared: str = ""
    """For a guest, its part of one set of pins that suits all the guests, if that differs."""
    is_apart: bool = False
    """Whether it is a guest that does not fit into that set."""
    tested_on: str = ""
    """For a guest, the line on which this release passed its test."""

    def is_for(self, hardware: str) -> bool:
        return not self.hardware or hardware in self.hardware.split()


@dataclass(frozen=True)
class Table:
    questions: str
    """A digest of the questions that it answers."""
    offers: tuple[Offer, ...] = ()


def path_of(release: str, folder: Path) -> Path:
    return folder / f"{release}.json"


def read(release: str, questions: str, folder: Path) -> Table | None:
    """Return a release's table, or None if it has none that answers these questions."""
    path = path_of(release, folder)
    table = sealed.read(Table, path) if path.exists() else None
    return table if table and table.questions == questions else None
