"""Which releases of each library work on a line, as the smoke tests showed."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from packaging.version import Version

from jaxlock._util import sealed
from jaxlock.catalog import DATA, is_release

__all__ = ["Confirmation", "Failure", "Span", "Table", "read"]

FOLDER = DATA / "measured" / "compatibility"

#: The `check` of a failure: the release cannot be installed beside the line's packages, one of the
#: test's imports fails, or the test fails later. A locked library's has the name of a smoke test.
INSTALL, IMPORT, RUN = "install", "import", "run"

Verdict = Literal["passed", "inferred", "failed", "outside", "unknown"]


@dataclass(frozen=True)
class Failure:
    check: str
    """The smoke test. `install` is for a release whose own requirements cannot be met, and `hold`
    for one that passed the check of a hold which excludes it."""
    error: str

    @property
    def is_conflict(self) -> bool:
        return self.check == INSTALL

    @property
    def is_on_import(self) -> bool:
        return self.check == IMPORT

    def describe(self) -> str:
        """Return it as the words that follow a release in a sentence."""
        verbs = {INSTALL: "does not install", IMPORT: "does not import"}
        return f"{verbs.get(self.check, 'fails its test')}: {self.error}"


@dataclass(frozen=True)
class Span:
    """The unbroken run of working releases around the one that the line has.

    `locked`, `oldest` and `newest` passed the whole smoke suite.
    """

    locked: str
    oldest: str
    newest: str
    passed: tuple[str, ...]
    """Those three, and the releases between them that passed the library's own smoke tests."""
    inferred: tuple[str, ...] = ()
    """Those between two that passed, which were not run."""
    failed: dict[str, Failure] = field(default_factory=dict)
    before: str | None = None
    """The failing release just before `oldest`. None if this Python has no earlier one."""
    after: str | None = None
    """The failing release just after `newest`. None if this Python had no later one."""
    declared: tuple[str, ...] = ()
    """The releases that the metadata allows beside this JAX."""

    @property
    def installable(self) -> list[str]:
        """Those that work and that a resolver accepts, oldest first."""
        working = {*self.passed, *self.inferred} & {*self.declared}
        return sorted({*working, self.locked}, key=Version)

    def verdict(self, version: str) -> Verdict:
        """`outside` is a release that was not run, and lies beyond an edge that was."""
        wanted = Version(version)
        if wanted in map(Version, self.passed):
            return "passed"
        if wanted in map(Version, self.failed):
            return "failed"
        if Version(self.oldest) < wanted < Version(self.newest):
            return "inferred"
        if self.before and wanted < Version(self.before):
            return "outside"
        return "outside" if self.after and wanted > Version(self.after) else "unknown"


@dataclass(frozen=True)
class Confirmation:
    """One environment in which the whole smoke suite passed."""

    suite: str
    changes: dict[str, str]
    """The packages that differed from the line's."""


@dataclass(frozen=True)
class Table:
    line: str
    python: str
    date: str
    libraries: dict[str, Span]
    confirmations: tuple[Confirmation, ...] = ()
    """The runs that confirmed the ends of the spans."""
    packages: str = ""
    """A digest of the line's versions when it was measured."""

    def dumps(self) -> str:
        return sealed.dumps(self)


def read(line: str, folder: Path = FOLDER) -> Table | None:
    """Return a line's table, or None if it has not been measured."""
    path = folder / f"{line}.json"
    return sealed.read_cached(Table, path) if is_release(line) and path.exists() else None
