"""What one library's suite showed on one line, as measured/upstream/ stores it.

A file's tests run in a fixed order, so its counts also say which test is next. A run resumes from
these files alone.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from jaxlock._util import files, sealed
from jaxlock.catalog import Catalog

FOLDER = "measured/upstream"
#: Results count for as long as the line keeps these packages and the library itself.
_BELOW_EVERY_LIBRARY = ("jax", "jaxlib", "numpy")


@dataclass(frozen=True)
class Failure:
    test: str
    error: str


@dataclass(frozen=True)
class FileResult:
    tests: int | None = None
    """None until the file is collected."""
    order: str = ""
    """A digest of the tests' names, in the order in which they run."""
    passed: int = 0
    skipped: int = 0
    """With the failures that the suite itself expects."""
    failed: tuple[Failure, ...] = ()
    suspects: tuple[int, ...] = ()
    """The positions of tests that failed, and have yet to run alone."""
    passed_alone: tuple[str, ...] = ()
    """Those among the passed that failed at first."""
    load_error: str = ""
    ms: int = 0

    @property
    def next_position(self) -> int:
        return self.passed + self.skipped + len(self.failed) + len(self.suspects)

    @property
    def not_reached(self) -> int:
        return (self.tests or 0) - self.passed - self.skipped - len(self.failed)

    @property
    def is_finished(self) -> bool:
        return bool(self.load_error) or (self.tests is not None and not self.not_reached)


@dataclass(frozen=True)
class Counts:
    passed: int
    failed: int
    skipped: int
    not_reached: int
    files_not_loaded: int
    files_not_collected: int

    def __str__(self) -> str:
        text = f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"
        text += f", {self.not_reached} not reached"
        if self.files_not_loaded:
            text += f"; files that do not load: {self.files_not_loaded}"
        if self.files_not_collected:
            text += f"; files not yet collected: {self.files_not_collected}"
        return text


@dataclass(frozen=True)
class Results:
    line: str
    library: str
    versions: dict[str, str]
    date: str
    needs: tuple[str, ...] = ()
    added: dict[str, str] = field(default_factory=dict)
    """The test dependencies that `needs` resolved to."""
    variables: dict[str, str] = field(default_factory=dict)
    lacks_source: bool = False
    """Whether the suite has tests in the source release, and the index has none of this version."""
    files: dict[str, FileResult] = field(default_factory=dict)

    @property
    def is_finished(self) -> bool:
        return all(each.is_finished for each in self.files.values())

    @property
    def counts(self) -> Counts:
        every = self.files.values()
        return Counts(
            passed=sum(each.passed for each in every),
            failed=sum(len(each.failed) for each in every),
            skipped=sum(each.skipped for each in every),
            not_reached=sum(each.not_reached for each in every),
            files_not_loaded=sum(bool(each.load_error) for each in every),
            files_not_collected=sum(e.tests is None and not e.load_error for e in every),
        )

    def failures(self) -> Iterator[Failure]:
        """Yield each failed test as FILE::TEST, and each file that does not load as FILE."""
        for name, each in self.files.items():
            if each.load_error:
                yield Failure(name, each.load_error)
            yield from (Failure(f"{name}::{one.test}", one.error) for one in each.failed)


def versions_that_count(locked: Mapping[str, str], library: str) -> dict[str, str]:
    return {name: locked[name] for name in (library, *_BELOW_EVERY_LIBRARY) if name in locked}


def locked_versions(catalog: Catalog, line: str) -> dict[str, str]:
    return catalog.record(line, "cpu").first.versions


def is_outdated(results: Results, catalog: Catalog) -> bool:
    """Whether the line is gone, or no longer has the versions that were tested."""
    if results.line not in catalog.lines():
        return True
    locked = locked_versions(catalog, results.line)
    return results.versions != versions_that_count(locked, results.library)


def path_of(root: Path, line: str, library: str) -> Path:
    return root / FOLDER / line / f"{library}.json"


def paths(root: Path) -> list[Path]:
    return sorted((root / FOLDER).glob("*/*.json"))


def read(root: Path, line: str, library: str) -> Results | None:
    path = path_of(root, line, library)
    return sealed.read(Results, path) if path.exists() else None


def write(root: Path, results: Results) -> None:
    path = path_of(root, results.line, results.library)
    files.remove_staged(path)
    files.write_text(path, sealed.dumps(results))
