"""What a migration found and did. `migrate --json` prints these fields."""

from dataclasses import dataclass, field
from typing import Literal

from jaxlock.compare.report import CompareReport
from jaxlock.project.changes import Change


@dataclass(frozen=True)
class Edited:
    file: str
    line: int
    """In the file as it was."""
    cell: int | None
    symbol: str
    replacement: str


@dataclass(frozen=True)
class Remaining:
    file: str
    line: int | None
    """In the file as the command leaves it."""
    cell: int | None
    symbol: str
    advice: str
    last_line: str | None
    """The newest line, up to the target, that still has it."""


@dataclass(frozen=True)
class Changed:
    """A change of behaviour, with the first use that it concerns."""

    file: str
    line: int
    cell: int | None
    change: str
    package: str
    since: str
    restore: str | None
    """The option that undoes it on the target line."""
    advice: str
    kept: bool
    """Whether this migration sets that option."""
    only_for: str | None = None
    """The inputs that show it, such as "for booleans", if most uses are not affected."""
    function: str | None = None
    """The function that was measured, if the change has no explanation yet."""


@dataclass(frozen=True)
class Setting:
    """A line of ours in the code, which sets an option that keeps the old results."""

    file: str
    cell: int | None
    option: str
    added: bool
    """False if it is taken out."""


@dataclass(frozen=True)
class Pin:
    file: str
    line: int | None
    before: str
    after: str
    edited: bool
    """False where the file has to be edited by hand."""


@dataclass(frozen=True)
class Dependency:
    name: str
    verdict: Literal["works", "moved", "replaced", "patched", "blocks", "unknown"]
    reason: str
    """What shows it, or why it could not be judged, as a sentence."""
    before: str | None = None
    after: str | None = None
    """Its version on either side, where that is known."""
    replacement: str | None = None
    """The package that takes its place."""


@dataclass(frozen=True)
class SavedWeights:
    """A pickle or a checkpoint that will not load on the new line."""

    file: str
    reason: str
    """Why not, and what to do, as sentences."""
    converted: str | None = None
    """The converted copy that lies beside it."""


@dataclass(frozen=True)
class Skipped:
    file: str
    reason: str


@dataclass(frozen=True)
class Checked:
    passed: bool
    numbers: int
    """How many were compared."""
    messages: list[str]
    accepted: bool = False
    """Whether the command passed with another output, and --accept-differences allows that."""


@dataclass(frozen=True)
class Failed:
    """An error on the new line, in the check or in an import, that no repair cured."""

    file: str | None
    line: int | None
    """The last line of the user's own that ran, in the file as it was."""
    error: str
    package: str | None
    """The dependency in which it arose."""
    advice: str | None


@dataclass(frozen=True)
class Imported:
    passed: int
    """How many of the user's modules, and of their imports inside functions, work."""
    not_judged: list[Skipped]
    """Those that fail on the old line too."""


@dataclass
class MigrationReport:
    to: str
    origin: str | None = None
    """The line that the code is on, if that is known."""
    edits: list[Edited] = field(default_factory=list)
    remaining: list[Remaining] = field(default_factory=list)
    reachable: str | None = None
    """The newest line, up to the target, that needs no porting by hand."""
    behaviour: list[Changed] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    """The environment variables in the project's lock that keep the old numbers."""
    settings: list[Setting] = field(default_factory=list)
    pins: list[Pin] = field(default_factory=list)
    dependencies: list[Dependency] = field(default_factory=list)
    weights: list[SavedWeights] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    """To the project's lock."""
    skipped: list[Skipped] = field(default_factory=list)
    """All that was not read, and the files outside the given paths that have something to edit."""
    unresolved: list[Skipped] = field(default_factory=list)
    """What may use JAX and was not read, and the seeded results that could not be kept."""
    notes: list[str] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)
    """What was done because a run failed, in order."""
    failures: list[Failed] = field(default_factory=list)
    imports: Imported | None = None
    check: Checked | None = None
    compare: CompareReport | None = None
    """Where the values part, if the check's output differs and they could be compared."""
    written: list[str] = field(default_factory=list)
    diff: str = ""

    @property
    def blocking(self) -> list[Dependency]:
        return [each for each in self.dependencies if each.verdict == "blocks"]

    @property
    def unconverted(self) -> list[SavedWeights]:
        return [each for each in self.weights if not each.converted]

    @property
    def may_write(self) -> bool:
        return not self.check or self.check.passed or self.check.accepted

    @property
    def is_fine(self) -> bool:
        is_left = self.remaining or self.unresolved or self.blocking or self.unconverted
        return self.may_write and not (is_left or self.failures)
