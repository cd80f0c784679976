"""The newest release of each guest that works on a line, as a small program of ours showed.

A guest is a library that is measured on the lines and locked in none.
"""

from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from jaxlock._util import sealed
from jaxlock.catalog import DATA, is_release
from jaxlock.compatibility import Failure
from jaxlock.record import INSTALLERS, Record

__all__ = ["Result", "Table", "read"]

FOLDER = DATA / "measured" / "guests"

#: Where the guests are run.
PLATFORM = "linux-64"


@dataclass(frozen=True)
class Result:
    """One guest on one line. Every release from `latest` down to `version` was tried."""

    latest: str | None
    """The newest release that this Python could install on that day, if there was one."""
    date: str
    program: str
    """A digest of the guest's entry and its program."""
    version: str | None = None
    """The newest release that passes with no pin moved. None if none did."""
    brings: dict[str, str] = field(default_factory=dict)
    """The packages that were added for it, itself among them."""
    from_source: tuple[str, ...] = ()
    """Those of them that have no wheel."""
    failed: dict[str, Failure] = field(default_factory=dict)
    """The releases that were tried before it, newest first."""

    @property
    def after(self) -> str | None:
        """The failing release just beyond `version`.

        Where none works, it is the newest one that installs, or else the newest of all.
        """
        if self.version:
            return min(self.failed, key=Version, default=None)
        installing = [version for version, x in self.failed.items() if not x.is_conflict]
        return max(installing or self.failed, key=Version, default=None)

    @property
    def error(self) -> str | None:
        """What is wrong with the release `after`, in one line that begins with its version."""
        if not self.after:
            return None if self.version else "no release installs on this line's Python"
        return f"{self.after} {self.failed[self.after].describe()}"


@dataclass(frozen=True)
class Table:
    line: str
    target: str
    python: str
    pins: dict[str, str]
    """The line's Python packages on linux-64, where the guests were run."""
    guests: dict[str, Result]

    def is_of(self, record: Record) -> bool:
        """Whether the guests ran beside this lock, and not beside an earlier one of its line."""
        return (self.python, self.pins) == (record.request.python, pins_of(record))

    def dumps(self) -> str:
        return sealed.dumps(self)


def pins_of(record: Record) -> dict[str, str]:
    """Return the versions that a guest may not move."""
    packages = sorted(record.on(PLATFORM).python_packages.items())
    return {name: version for name, version in packages if name not in INSTALLERS}


def path_of(line: str, target: str = "cpu", folder: Path = FOLDER) -> Path:
    return folder / line / f"{target}.json"


def read(line: str, target: str = "cpu", folder: Path = FOLDER) -> Table | None:
    """None where nothing was measured. Only guests that bring CUDA libraries have other targets."""
    path = path_of(line, target, folder)
    return sealed.read_cached(Table, path) if is_release(line) and path.exists() else None
