"""What a project declares, set against a line, with a note on every change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet

from jaxlock import api, compatibility, platforms
from jaxlock.errors import UsageError
from jaxlock.project.terms import Terms
from jaxlock.project.wanted import Wanted
from jaxlock.record import Record, numbers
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

    @property
    def platform(self) -> str:
        here = platforms.current()
        return here if here in self.base.platforms else next(iter(self.base.platforms))

    def moved(self) -> dict[str, tuple[str, str]]:
        """The line's packages that the project has at another version."""
        now = self.resolution.versions if self.resolution else {}
        lock = self.base.on(self.platform)
        before = {w.name: w.version for w in lock.wheels} | {"python": self.base.request.python}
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


def offline(base: Record, wanted: Sequence[Wanted], choices: Choices, daring: bool) -> Settlement:
    """What can be decided with no index. `daring` keeps pins that failed the smoke tests."""
    python, note = _python(base, wanted, choices.python)
    cutoff = choices.cutoff or base.request.cutoff
    terms = Terms(base.line, python, cutoff, own_libraries=python != base.request.python)
    found = Settlement(base, [], terms, [note] if note else [])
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
            each = each.without("It is optional. `jaxlock add` can add it.")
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


def _python(base: Record, wanted: Sequence[Wanted], chosen: str | None) -> tuple[str, str | None]:
    own, possible = base.request.python, pythons(base)
    if chosen and chosen not in possible:
        raise UsageError(
            f"line {base.line} cannot have Python {chosen}",
            f"Its jaxlib is built for {', '.join(sorted(possible, key=numbers))}.",
        )
    asks = [each for each in wanted if each.name == "python" and each.role == "required"]
    nearest = sorted(possible, key=lambda x: abs(numbers(x)[1] - numbers(own)[1]))
    python = chosen or next((x for x in nearest if all(_suits(w, x) for w in asks)), own)
    why = "as asked" if chosen else f"for {asks[0].place}" if asks else ""
    return (
        python,
        f"Python {python} in place of the line's {own}, {why}." if python != own else None,
    )
