"""What a search found. `bisect --json` prints these fields."""

from dataclasses import dataclass, field

from jaxlock.bisection.search import Judgement
from jaxlock.compare.report import CompareReport


@dataclass(frozen=True)
class Tried:
    version: str
    outcome: Judgement
    package: str
    reason: str = ""


@dataclass(frozen=True)
class Mix:
    """A run that was to separate the causes."""

    title: str
    outcome: Judgement
    reason: str = ""


@dataclass(frozen=True)
class Between:
    """A release between the last good one and the first bad one, which could not be judged."""

    version: str
    reason: str


@dataclass(frozen=True)
class Step:
    """The result of searching one package's releases."""

    package: str
    last_good: str
    first_bad: str
    between: tuple[Between, ...] = ()


@dataclass
class BisectReport:
    package: str = "jax"
    last_good: str = ""
    first_bad: str = ""
    tried: list[Tried] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    """One for each package that was searched. The last is the one named above."""
    mixes: list[Mix] = field(default_factory=list)
    separated: bool = False
    """Whether the change was shown to be that package's own."""
    cause: list[str] = field(default_factory=list)
    change: str = ""
    """What the command does on the first bad release."""
    explanation: list[str] = field(default_factory=list)
    known_faults: list[str] = field(default_factory=list)
    """The names of the ledger's faults that the first bad release has, and the last good lacks."""
    compare: CompareReport | None = None
    """With --output, where the values part between the last good release and the first bad."""
    notes: list[str] = field(default_factory=list)
    upstream: str = ""
    """A report in Markdown that is safe to paste in public."""
