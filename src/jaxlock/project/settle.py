"""What a project declares, set against a line, with a note on every change."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from packaging.specifiers import SpecifierSet

from jaxlock import api, compatibility, platforms
from jaxlock.errors import UsageError
from jaxlock.project import conda
from jaxlock.project.terms import Terms, system_of
from jaxlock.project.wanted import Wanted
from jaxlock.record import Record, numbers
from jaxlock.registry.releases import System
from jaxlock.resolver import Resolution

_OLDEST_PYTHON = (3, 9)  # of the smoke tests


@dataclass(frozen=True)
class Choices:
    """What the user overrides."""

    line: str | None = None
    target: str | None = None
    python: str | None = None
    cutoff: str | None = None


@dataclass
class Settlement:
    base: Record
    wanted: list[Wanted]
    terms: Terms
    notes: list[str] = field(default_factory=list)
    resolution: Resolution | None = None
    lacks_wheels: bool = False
    """Whether something was given up that another Python may have."""
    late: set[str | None] = field(default_factory=set)
    """The requirements that need a later cutoff than the line's."""

    def loss(self) -> int:
        return sum(2 * each.left_out + bool(each.note) for each in self.wanted)

    @property
    def platform(self) -> str:
        here = platforms.current()
        return here if here in self.base.platforms else next(iter(self.base.platforms))

    @property
    def system(self) -> System:
        return system_of(self.base, self.platform, self.terms.python)

    def postpone(self, day: datetime.date, why: str) -> None:
        if str(day) > (self.terms.cutoff or "9"):
            cutoff = str(day) if day < datetime.date.today() else None
            self.terms = replace(self.terms, cutoff=cutoff)
            self.notes = [note for note in self.notes if not note.startswith("Packages up to")]
            self.notes.append(f"Packages up to {cutoff or 'today'} are allowed, {why}.")

    def from_conda(self) -> dict[str, str]:
        """The libraries that a legacy line has from conda-forge."""
        found = conda.importable(self.base.on(self.platform).conda).items()
        return {
            n: v for n, v in found if self.base.request.from_conda and n not in conda.INSTALLERS
        }

    def moved(self) -> dict[str, tuple[str, str]]:
        """The line's packages that the project has at another version."""
        now = self.resolution.versions if self.resolution else {}
        lock = self.base.on(self.platform)
        before = {w.name: w.version for w in lock.wheels} | {"python": self.base.request.python}
        before |= self.from_conda()
        after = now | {"python": self.terms.python}
        moved = {n: (v, after[n]) for n, v in before.items() if after.get(n, v) != v}
        return moved | {n: (before[n], "an address") for n in self._addressed() if n in before}

    def _addressed(self) -> list[str]:
        return [*self.resolution.addresses] if self.resolution else []

    def active(self) -> Iterator[tuple[int, Wanted]]:
        """The requirements that go to the resolver, with their positions."""
        for number, each in enumerate(self.wanted):
            supplied = each.is_lines_own or each.name == "python"
            if not (each.left_out or supplied or each.role == "optional"):
                yield number, each


def offline(
    base: Record, wanted: Sequence[Wanted], choices: Choices, daring: bool, other: str | None = None
) -> Settlement:
    """What can be decided with no index. `daring` keeps pins that failed the smoke tests."""
    python, why = (other, "for its wheels") if other else _python(base, wanted, choices.python)
    own = base.request.python
    notes = [f"Python {python} in place of the line's {own}, {why}."] * (python != own)
    required = {each.name for each in wanted if each.role == "required" and not each.left_out}
    cutoff = choices.cutoff or base.request.cutoff
    terms = Terms(base.line, python, cutoff, own_libraries=python != own)
    found = Settlement(base, [], terms, notes)
    versions = base.on(found.platform).versions | {"python": python}
    table = compatibility.read(base.line)
    for each in wanted:
        name = each.name or ""
        span = table.libraries.get(name) if table else None
        if each.left_out:
            pass
        elif name == "python" and not _suits(each, python):
            each = each.changed(f"The lock has Python {python}.", "")
        elif each.is_lines_own:
            if name not in versions:
                each = each.changed("The line's targets supply what JAX needs of it.", "")
            elif not each.allows(versions[name]):
                each = each.changed(f"The line has {name} {versions[name]}.", "")
        elif each.role == "optional":
            what = "Another requirement names it" if name in required else "--with NAME takes it"
            each = replace(each, note="").without(f"It is optional. {what}.")
        elif (
            span
            and not each.allows(span.locked)
            and not (daring and name not in ("numpy", "scipy"))
        ):
            allowed = [v for v in (*span.passed, *span.inferred) if each.allows(v)]
            tried = [v for v in (*span.failed, *span.declared) if each.allows(v)]
            if not allowed and (tried or span.after):
                why = f"Only {span.oldest} to {span.newest} work with this JAX"
                each = each.changed(f"{why}, so the line's {span.locked} is taken.", "")
        found.wanted.append(each)
    return found


def _suits(wanted: Wanted, python: str) -> bool:
    """A pin on a patch release counts for its minor version."""
    specs = SpecifierSet(wanted.specifier)
    same = any(s.operator == "==" and numbers(s.version)[:2] == numbers(python) for s in specs)
    return same or any(wanted.allows(f"{python}.{patch}") for patch in (0, 99))


def pythons(base: Record) -> list[str]:
    """Those that a line can have, its own first."""
    own, release = base.request.python, api.load().release(base.line)
    built = release.wheel_pythons if release and not base.request.from_conda else ()
    return [own, *(x for x in built if numbers(x) >= _OLDEST_PYTHON and x != own)]


def other_pythons(found: Settlement) -> list[str]:
    """Those that the project allows. Older ones first, since wheels lag behind Python."""
    now, asks = numbers(found.terms.python), _asks(found.wanted)
    others = (x for x in pythons(found.base) if numbers(x) != now)
    allowed = (x for x in others if all(_suits(each, x) for each in asks))
    return sorted(allowed, key=lambda x: (numbers(x) > now, abs(numbers(x)[1] - now[1])))


def _asks(wanted: Sequence[Wanted]) -> list[Wanted]:
    return [each for each in wanted if each.name == "python" and each.role == "required"]


def _python(base: Record, wanted: Sequence[Wanted], chosen: str | None) -> tuple[str, str]:
    """With the reason, if it is not the line's own."""
    own, possible = base.request.python, pythons(base)
    if chosen and chosen not in possible:
        raise UsageError(
            f"line {base.line} cannot have Python {chosen}",
            f"Its jaxlib is built for {', '.join(sorted(possible, key=numbers))}.",
        )
    asks = _asks(wanted)
    nearest = sorted(possible, key=lambda x: abs(numbers(x)[1] - numbers(own)[1]))
    python = chosen or next((x for x in nearest if all(_suits(w, x) for w in asks)), own)
    return python, "as asked" if chosen else f"for {asks[0].place}" if asks else ""
