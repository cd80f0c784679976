"""A project's lock in memory. The names of these fields are stored, so none may be renamed."""

import datetime
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from packaging.version import Version

from jaxlock import patches
from jaxlock._util.schema import matching
from jaxlock.catalog import full_target
from jaxlock.errors import UsageError
from jaxlock.patches import Patch
from jaxlock.project.store import optional
from jaxlock.record import Dotted, Record, Word, name_in
from jaxlock.requirement import Requirement, as_flags

Export = Literal["pixi", "requirements"]
Option = Annotated[
    str, matching(r"(JAX|FLAX)_[A-Z0-9_]+", "the variable of an option of JAX or Flax")
]


@dataclass(frozen=True)
class Declared:
    """What a release requires once its metadata is patched."""

    name: Word
    version: Word
    requires: tuple[str, ...] = ()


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
    whole_line: bool = False
    """Whether all the line's libraries come too, though nothing requires them."""
    patched: tuple[Declared, ...] = ()
    """The resolver takes these in place of the index's metadata."""

    @property
    def cutoff_day(self) -> datetime.date | None:
        return datetime.date.fromisoformat(self.cutoff) if self.cutoff else None


@dataclass(frozen=True)
class State:
    terms: Terms
    targets: tuple[Word, ...]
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
    sets: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The requirements of each extra and group that is locked. `terms` has only the others."""
    added_to: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """What `jaxlock add` put into each of those."""
    optional_addresses: dict[Word, str] = field(default_factory=dict)
    removed: tuple[str, ...] = ()
    """What `jaxlock remove` took out and a file still declares: a name, or a set and a name."""
    no_build: tuple[str, ...] = ()
    """What was not allowed to be built when it was locked."""
    variables: dict[Option, Word] = field(default_factory=dict)
    """From `migrate --keep-numbers`. The project's environments set them, unless the user has."""
    exports: tuple[Export, ...] = ()
    """The formats that are written beside the lock, and kept in step with it."""
    no_dev: bool = False
    """Whether the group dev stays out of the lock until it is asked for."""

    def asking_for(self, wanted: Iterable[Requirement]) -> "State":
        """Return it with these requirements, each in its terms or in its optional sets."""
        wanted = tuple(wanted)
        active = [each for each in wanted if each.role == "required" and each.goes_to_resolver]
        base = (each.requirement for each in active if not each.sets)
        sets = {name: (*(x.requirement for x in active if name in x.sets),) for name in self.sets}
        terms = replace(self.terms, requirements=tuple(dict.fromkeys(base)))
        return replace(self, wanted=wanted, terms=terms, sets=sets)

    def urls(self, sets: Collection[str] = ()) -> dict[str, str]:
        """Return the URL of each package that the project has with these optional sets."""
        names = {name_in(each) for name in sets for each in self.sets.get(name, ())}
        return self.addresses | {n: url for n, url in self.optional_addresses.items() if n in names}

    def with_added_texts(self, new: Mapping[str, str]) -> "State":
        """Return it with `new` texts, by their old ones, for some requirements of `jaxlock add`."""
        added_to = {name: (*(new.get(x, x) for x in own),) for name, own in self.added_to.items()}
        return replace(self, added=tuple(new.get(x, x) for x in self.added), added_to=added_to)


@dataclass(frozen=True)
class Project:
    state: State
    records: dict[str, Record]
    """As they were solved, with the index's own files. `record` gives what is installed."""
    optional: dict[str, Record] = field(default_factory=dict)
    """By target, what all the locked extras and groups add to its record."""
    recovered: dict[str, str] = field(default_factory=dict)
    """The versions that could still be read in a damaged project, on any of its platforms."""
    held_secret: bool = False
    """Whether jaxlock.d had a password or token in it when it was opened."""
    format: int = 2
    """The format in which it was stored."""
    patches: tuple[Patch, ...] = ()
    dropped: tuple[Patch, ...] = ()
    """The patches of the previous lock that are not for this one's line and releases."""

    def record(self, target: str, sets: Collection[str] = ()) -> Record:
        """Return what to install for a target and these extras and groups, patches included."""
        return patches.applied(self.unpatched(target, sets), self.patches)

    def unpatched(self, target: str, sets: Collection[str] = ()) -> Record:
        if (target := full_target(target)) not in self.records:
            message = f"the project has no target {target!r}; it has {', '.join(self.records)}"
            raise UsageError(message, "Choose one of those with --target.")
        if flags := as_flags(name for name in sets if name not in self.state.sets):
            raise UsageError(f"{flags} is not locked", f"Run `jaxlock init {flags}`.")
        if not any(self.state.sets[name] for name in sets):
            return self.records[target]
        if target not in self.optional:
            message = f"the project's extras and groups have no lock for {target}"
            raise UsageError(message, "Choose another with --target.")
        return optional.joined(self.records[target], self.optional[target], self.state.sets, sets)

    def whole(self) -> dict[str, Record]:
        """Return the records with every extra and group that they have a lock for, unpatched."""
        sets = self.state.sets
        return {t: self.unpatched(t, sets if t in self.optional else ()) for t in self.records}

    def latest_versions(self) -> dict[str, str]:
        """Return the latest version that each Python package has, on any target and platform."""
        records = (*self.records.values(), *self.optional.values())
        every = {
            x
            for r in records
            for lock in r.platforms.values()
            for x in lock.python_packages.items()
        }
        return self.recovered | dict(sorted(every, key=lambda pair: Version(pair[1])))

    def versions(self, platform: str) -> dict[str, str]:
        """Return the versions of the Python packages on the CPU, in every extra and group too."""
        locks = (records.get("cpu") for records in (self.records, self.optional))
        here = (record.platforms.get(platform) for record in locks if record)
        return self.recovered | {n: v for x in here if x for n, v in x.python_packages.items()}


def without_own(pypi: Iterable[str], own: Iterable[str]) -> tuple[str, ...]:
    """Return a record's requirements less the project's `own`, which come after the line's."""
    left = [*pypi][::-1]
    for each in own:
        if each in left:
            left.remove(each)
    return tuple(reversed(left))
