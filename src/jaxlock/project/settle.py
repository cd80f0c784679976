"""The user's overrides, and a project's requirements as the solver settles them on one line."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from jaxlock import platforms
from jaxlock.patches import Patch
from jaxlock.project.store.state import Terms
from jaxlock.record import INSTALLERS, Record, importable
from jaxlock.requirement import Requirement

# `check` and `run` need only `Choices`, and these bring the HTTP client with them.
if TYPE_CHECKING:
    from jaxlock.registry.releases import System
    from jaxlock.resolve.resolver import Resolution

__all__ = ["Choices", "Settlement"]


@dataclass(frozen=True)
class Choices:
    """The user's overrides. project.json stores these fields, so a later `init` keeps them."""

    line: str | None = None
    target: str | None = None
    python: str | None = None
    cutoff: str | None = None


@dataclass(frozen=True)
class Settlement:
    """The requirements on one line, with a note on each that had to change.

    Each step of solving takes one and returns another. The last has a `resolution`.
    """

    base: Record
    """The line's own record for the CPU."""
    wanted: tuple[Requirement, ...]
    terms: Terms
    resolution: "Resolution | None" = None
    lacks_wheels: bool = False
    """Whether a requirement was relaxed for lack of a wheel that another Python may have."""
    late: frozenset[str] = frozenset()
    """The required packages that need a later cutoff than the line's."""
    python_reason: str = ""
    """Why the Python is not the line's."""
    cutoff_reason: str = ""
    """Why the cutoff is later than the line's."""
    remarks: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    """More remarks, which ask nothing of the user."""
    patches: tuple[Patch, ...] = ()
    """Those of the project's lock on this line. Each applies if its release is chosen again."""
    repaired: frozenset[tuple[str, str]] = frozenset()
    """The name and version of each release that is patched, or that needs one which is."""

    @property
    def notes(self) -> list[str]:
        """What to tell the user, besides the notes on single requirements."""
        notes, terms, own = [], self.terms, self.base.request.python
        if why := self.python_reason:
            notes.append(f"Python {terms.python} is used in place of the line's {own}, {why}.")
        if why := self.cutoff_reason:
            notes.append(f"Releases up to {terms.cutoff or 'today'} are allowed, {why}.")
        return [*notes, *self.remarks, *self.details]

    @property
    def versions(self) -> dict[str, str]:
        """The resolved version of each package. It is empty until there is a resolution."""
        return self.resolution.versions if self.resolution else {}

    @property
    def platform(self) -> str:
        return platform_for(self.base)

    @property
    def system(self) -> "System":
        from jaxlock.registry.releases import System

        return System.oldest(self.base, self.platform, self.terms.python)

    def loss(self) -> int:
        """Return a score for how far it is from what the project declares."""
        return sum(2 * each.left_out + bool(each.note) for each in self.wanted)

    def active(self) -> Iterator[tuple[int, Requirement]]:
        """Yield the requirements that go to the resolver, with their positions."""
        return (pair for pair in enumerate(self.wanted) if pair[1].goes_to_resolver)

    def from_conda(self) -> dict[str, str]:
        """Return the versions of the libraries that an old line has from conda-forge."""
        conda = self.base.on(self.platform).conda if self.base.request.from_conda else ()
        return {name: v for name, v in importable(conda).items() if name not in INSTALLERS}

    def moved(self) -> dict[str, tuple[str, str]]:
        """Return the line's version and the project's, for each package where they differ."""
        before = self.base.on(self.platform).wheel_versions
        before |= {"python": self.base.request.python, **self.from_conda()}
        after = {"python": self.terms.python}
        if self.resolution:
            after |= self.resolution.versions | dict.fromkeys(self.resolution.addresses, "at a URL")
        return {n: (v, after[n]) for n, v in before.items() if after.get(n, v) != v}

    def with_requirement(self, position: int, new: Requirement) -> "Settlement":
        return replace(self, wanted=(*self.wanted[:position], new, *self.wanted[position + 1 :]))

    def with_remarks(self, *remarks: str) -> "Settlement":
        return replace(self, remarks=(*self.remarks, *remarks))

    def postponed(self, day: datetime.date | None, why: str, *packages: str) -> "Settlement":
        """Return it with a cutoff no earlier than this day, for the sake of these packages."""
        plan = replace(self, late=self.late.union(packages))
        if not day or not self.terms.cutoff_day or day <= self.terms.cutoff_day:
            return plan
        cutoff = str(day) if day < datetime.date.today() else None
        return replace(plan, terms=replace(self.terms, cutoff=cutoff), cutoff_reason=why)


def platform_for(record: Record) -> str:
    """Return the platform on which a project is solved first: this one, if the line has it."""
    here = platforms.current()
    return here if here in record.platforms else next(iter(record.platforms))
