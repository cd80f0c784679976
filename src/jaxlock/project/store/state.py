"""What project.json holds. The names of these fields are its format, so none may be renamed."""

import datetime
import hashlib
from collections.abc import Set
from dataclasses import dataclass, field

from jaxlock.catalog import full_target
from jaxlock.errors import UsageError
from jaxlock.record import Dotted, Record, Word
from jaxlock.requirement import Requirement

#: Projects from before the field `unreachable` have only this in the requirement's note.
_STORED_AS_UNREACHABLE = "Its address cannot be fetched"


@dataclass(frozen=True)
class Choices:
    """What the user overrides. A later `init` keeps it."""

    line: str | None = None
    target: str | None = None
    python: str | None = None
    cutoff: str | None = None


@dataclass(frozen=True)
class Terms:
    """What a project asks of the resolver, on top of its line."""

    line: Word
    python: Dotted
    cutoff: str | None = None
    requirements: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    from_source: tuple[Word, ...] = ()
    undated: tuple[Word, ...] = ()
    """The packages that are exempt from the cutoff."""
    own_libraries: bool = False
    """Whether the line's libraries may move. JAX itself never does."""
    own_conda: bool = False
    """Whether NumPy and the rest may move on a line that has them from conda-forge."""

    @property
    def cutoff_day(self) -> datetime.date | None:
        return datetime.date.fromisoformat(self.cutoff) if self.cutoff else None


@dataclass(frozen=True)
class State:
    terms: Terms
    targets: tuple[Word, ...]
    inputs: str
    """A digest of what `init` read and was told. While it is the same, `init` changes nothing."""
    target: Word | None = None
    """The one that the project's requirements ask for."""
    choices: dict[str, str] = field(default_factory=dict)
    lists: tuple[str, ...] = ()
    """The files that -r named."""
    added: tuple[str, ...] = ()
    """By `jaxlock add` or --with. A later `init` keeps them."""
    addresses: dict[Word, str] = field(default_factory=dict)
    """The URLs of the packages that do not come from the index, and so have no hash."""
    wanted: tuple[Requirement, ...] = ()
    """Each requirement that was read, and what became of it."""
    supplied: tuple[str, ...] = ()
    """The modules for which a check needed another package. A later `init` keeps them."""
    tolerated: tuple[str, ...] = ()
    """The uses that fail on the line, and did not keep it from being taken."""

    @property
    def unreachable(self) -> list[Requirement]:
        """The requirements whose URL could not be fetched."""
        return [x for x in self.wanted if x.unreachable or _STORED_AS_UNREACHABLE in x.note]


@dataclass(frozen=True)
class Project:
    state: State
    records: dict[str, Record]

    def record(self, target: str) -> Record:
        if (target := full_target(target)) not in self.records:
            message = f"the project has no target {target!r}; it has {', '.join(self.records)}"
            raise UsageError(message, "Choose one of those with --target.")
        return self.records[target]


def inputs_digest(requirements: Set[tuple[str, str]], uses: set[str], choices: Choices) -> str:
    """Return `State.inputs`, for requirements as text and role, and the symbols that can fail.

    The hashed text is part of the format: any change to it makes every project look changed.
    """
    names = ("line", "target", "python", "cutoff")
    chosen = ", ".join(f"{name}={getattr(choices, name)!r}" for name in names)
    text = f"({sorted(requirements)!r}, {sorted(uses)!r}, Choices({chosen}))"
    return hashlib.sha256(text.encode()).hexdigest()
