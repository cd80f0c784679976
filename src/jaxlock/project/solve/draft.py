"""A draft lock: a project's requirements on one line, with a note on every change to them."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from jaxlock import measured, platforms
from jaxlock.libraries import NUMERICAL
from jaxlock.project.solve import pythons
from jaxlock.project.store.state import Choices, Terms
from jaxlock.record import INSTALLERS, Record, importable
from jaxlock.registry.releases import System
from jaxlock.requirement import Requirement, as_flags
from jaxlock.resolve.resolver import Resolution


@dataclass(frozen=True)
class Draft:
    """Each step of solving takes one and returns another."""

    base: Record
    """The line's own record for the CPU."""
    wanted: tuple[Requirement, ...]
    terms: Terms
    resolution: Resolution | None = None
    lacks_wheels: bool = False
    """Whether something was given up that another Python may have."""
    late: frozenset[str] = frozenset()
    """The required packages that need a later cutoff than the line's."""
    python_reason: str = ""
    """Why the Python is not the line's."""
    cutoff_reason: str = ""
    """Why the cutoff is later than the line's."""
    remarks: tuple[str, ...] = ()

    @property
    def notes(self) -> list[str]:
        """What to tell the user, besides the notes on single requirements."""
        notes, terms, own = [], self.terms, self.base.request.python
        if why := self.python_reason:
            notes.append(f"Python {terms.python} in place of the line's {own}, {why}.")
        if why := self.cutoff_reason:
            notes.append(f"Packages up to {terms.cutoff or 'today'} are allowed, {why}.")
        return [*notes, *self.remarks]

    @property
    def platform(self) -> str:
        return platform_for(self.base)

    @property
    def system(self) -> System:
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
        before = {wheel.name: wheel.version for wheel in self.base.on(self.platform).wheels}
        before |= {"python": self.base.request.python, **self.from_conda()}
        after = {"python": self.terms.python}
        if self.resolution:
            after |= self.resolution.versions | dict.fromkeys(self.resolution.addresses, "at a URL")
        return {n: (v, after[n]) for n, v in before.items() if after.get(n, v) != v}

    def with_requirement(self, position: int, new: Requirement) -> "Draft":
        return replace(self, wanted=(*self.wanted[:position], new, *self.wanted[position + 1 :]))

    def with_remarks(self, *remarks: str) -> "Draft":
        return replace(self, remarks=(*self.remarks, *remarks))

    def postponed(self, day: datetime.date, why: str, *packages: str) -> "Draft":
        """Return it with a cutoff no earlier than this day, for the sake of these packages."""
        draft = replace(self, late=self.late.union(packages))
        if not self.terms.cutoff_day or day <= self.terms.cutoff_day:
            return draft
        cutoff = str(day) if day < datetime.date.today() else None
        return replace(draft, terms=replace(self.terms, cutoff=cutoff), cutoff_reason=why)


def platform_for(record: Record) -> str:
    """Return the platform on which a project is solved first: this one, if the line has it."""
    here = platforms.current()
    return here if here in record.platforms else next(iter(record.platforms))


def first_draft(
    base: Record,
    requirements: Sequence[Requirement],
    choices: Choices,
    keep_failing_pins: bool,
    other_python: tuple[str, str] | None = None,
) -> Draft:
    """Return what can be decided with no index. Pins that failed the smoke tests are relaxed.

    `other_python` is a version to take, with the reason.
    """
    python, why = other_python or pythons.choose(base, requirements, choices.python)
    changed = python != base.request.python
    terms = Terms(base.line, python, choices.cutoff or base.request.cutoff, own_libraries=changed)
    draft = Draft(base, (), terms, python_reason=why if changed else "")
    versions, locked = base.on(draft.platform).versions, measured.locked_on(base.line)
    required = {each.name for each in requirements if each.role == "required" and not each.left_out}

    def on_the_line(each: Requirement) -> Requirement:
        name = each.package
        if each.left_out:
            return each
        if name == "python" and not pythons.suits(each, python):
            return each.changed(f"The lock has Python {python}.", "")
        if each.is_lines_own:
            if not any(each.applies(platform, python) for platform in base.platforms):
                return each.without(
                    f"Its marker does not hold for this lock, with Python {python}."
                )
            if name not in versions:
                return each.changed("The line's targets supply what JAX needs of it.", "")
            if not each.allows(versions[name]):
                return each.changed(f"The line has {name} {versions[name]}.", "")
            return each
        if each.role == "optional":
            what = f"{as_flags(each.sets[:1]) or '--with NAME'} takes it"
            what = "Another requirement names it" if name in required else what
            return replace(each, note="").without(f"It is optional. {what}.")
        span = locked.get(name)
        if span and _fails(each, span) and (name in NUMERICAL or not keep_failing_pins):
            working = f"Only {span.oldest} to {span.newest} work with this JAX"
            return each.changed(f"{working}, so the line's {span.best} is taken.", "")
        return each

    return replace(draft, wanted=tuple(map(on_the_line, requirements)))


def _fails(requirement: Requirement, span: measured.Results) -> bool:
    """Whether the compatibility table shows that no release which it allows works."""
    works = any(map(requirement.allows, (*span.working, *span.undeclared)))
    judged = span.after or any(map(requirement.allows, (*span.failed, *span.declared)))
    return bool(judged) and not works
