"""Ranks the lines for a repository, by its code, its pins and its dependencies."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version

from jaxlock import api, measured
from jaxlock._util.versions import release_of, series_of
from jaxlock.api.paths import is_peripheral
from jaxlock.candidates.faults import Fault
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.catalog import Catalog
from jaxlock.faults import preference
from jaxlock.libraries import NUMERICAL
from jaxlock.project.rank import dependencies
from jaxlock.project.rank.fit import SHOWN, Effect, Fit, Reason, reason_for
from jaxlock.project.read.survey import Survey
from jaxlock.project.settle import platform_for
from jaxlock.project.solve import pythons
from jaxlock.project.solve.urls import Fetched
from jaxlock.project.store import DEV
from jaxlock.registry.fetch import in_parallel
from jaxlock.requirement import Requirement


class Ranking:
    def __init__(
        self,
        catalog: Catalog,
        survey: Survey,
        index: PackageIndex | None = None,
        fetched: Sequence[Fetched] = (),
        python: str | None = None,
        also: Sequence[str] = (),
    ) -> None:
        """With no `index`, the dependencies' source is not read. `python` is the user's choice.

        `also` has the releases between the lines that are to be ranked with them.
        """
        self._catalog, self.index, self._code, self._python = catalog, index, survey.code, python
        uses, floors = survey.code.main.uses, survey.floors()
        self._own_faults, self._has_unread = Fault.among(uses), bool(survey.unresolved)
        self._floors = [each for each in floors if each.name not in NUMERICAL]
        self._has_core = any(not is_peripheral(use.file) for use in uses)
        # The group dev is locked unasked, so its tools must not choose JAX for everything else.
        asked = [
            replace(x, role="optional") if x.sets == (DEV,) else x for x in survey.requirements
        ]
        named = (each for each in (*asked, *floors) if each.name and not each.left_out)
        self._requirements = [each for each in named if each.role != "optional"]
        self._lines, self._fetched = catalog.lines_with(*also), fetched
        #: The most specific pin or cap on JAX, and the line that it points to.
        self.pin, self.pinned_line = self._pin_on_jax(asked)
        self.fit = functools.cache(self._fit)

    def _pin_on_jax(
        self, requirements: Sequence[Requirement]
    ) -> tuple[Requirement | None, str | None]:
        on_jax = (x for x in requirements if x.name in ("jax", "jaxlib") and not x.left_out)
        pins = [(each, line_of(each, self._lines)) for each in on_jax if caps(each)]

        def rank(pair: tuple[Requirement, str]) -> tuple[object, ...]:
            # Where markers give each Python its own pin, the newest is the one that is kept up.
            pin, age = pair[0], self._lines.index(pair[1]) if pair[0].marker else -1
            return pin.role == "optional", pin.name, "==" not in pin.specifier, age

        return min((pair for pair in pins if self._applies(*pair)), key=rank, default=(None, None))

    def _applies(self, each: Requirement, line: str) -> bool:
        """Whether its marker holds here, with the Python that the project would get on a line."""
        if not each.marker:
            return True
        base = self._catalog.outline(line)
        python = self._python or pythons.choose(base, self._requirements, None)[0]
        return each.applies(platform_for(base), python)

    def candidates(self, lines: Sequence[str]) -> Iterator[Fit]:
        """Yield the lines, best first. Dependencies are fetched only as far as the caller reads."""
        position = self._lines.index

        @functools.cache
        def own_faults(line: str) -> tuple[int, ...]:
            """Count the failing uses. Those in tests and examples weigh least."""
            files = {x.symbol: x.file for x in self._own_faults if x.fails_on(line)}
            files |= {x.text: x.file for x in self.hard_conflicts(line) if x in self._floors}
            in_core = sum(not is_peripheral(file) for file in files.values())
            return self._is_below_the_floor(line), bool(files), in_core, len(files)

        @functools.cache
        def conflicts(line: str) -> tuple[int, ...]:
            if self.pinned_line:
                return ()
            return len(self.hard_conflicts(line)), len(self.soft_conflicts(line))

        centre = position(self.pinned_line or self._lines[0])
        for _, group in itertools.groupby(sorted(lines, key=own_faults), own_faults):
            alike = sorted(group, key=lambda x: (conflicts(x), abs(position(x) - centre)))
            unfit: list[Fit] = []
            for _, equals in itertools.groupby(alike, conflicts):
                yield from self._by_dependencies(self._sounder_first([*equals]), unfit)
            yield from sorted(unfit, key=lambda fit: len(fit.here))
            # The best line shows the code's age, so the other lines are tried outward from it.
            centre = position(self.pinned_line or alike[0])

    def _sounder_first(self, lines: list[str]) -> list[str]:
        """Move a line with fewer uncured faults to the front, if the project's pin allows it."""
        allowed = [x for x in lines if x == lines[0] or not self.pin or self.pin.allows(x)]
        first = preference.sounder_first(allowed, self._catalog)[0]
        return [first, *(line for line in lines if line != first)]

    def _is_below_the_floor(self, line: str) -> bool:
        """Return whether the line is older than the project allows, and only examples want it."""
        on_jax = (x for x in self._unmet(line) if x.name == "jax" and not caps(x))
        return self._code.only_side and any(on_jax)

    def _by_dependencies(self, lines: Iterable[str], unfit: list[Fit]) -> Iterator[Fit]:
        """Yield clean lines first. Those on which a dependency fails to import go into `unfit`."""
        flawed = []
        for fit in map(self.fit, lines):
            in_dependencies = [fault for fault in fit.here if fault.package]
            if any(fault.at_import for fault in in_dependencies):
                unfit.append(fit)
            elif not in_dependencies or fit.line == self.pinned_line or not fit.fits:
                yield fit
            else:
                flawed.append(fit)
        yield from sorted(flawed, key=lambda fit: len(fit.here))

    def hard_conflicts(self, line: str) -> list[Requirement]:
        """Return the requirements on JAX and its libraries that no working release meets."""
        return [each for each in self._unmet(line) if each.name not in NUMERICAL]

    def soft_conflicts(self, line: str) -> list[Requirement]:
        """Return such requirements on NumPy and SciPy, and the caps too old for the line."""
        unmet = [each for each in self._unmet(line) if each.name in NUMERICAL]
        capped = [x for x in self._others if caps(x) and x.role == "required" and not x.marker]
        if capped and (index := self.index):
            record = self._catalog.outline(line)
            too_old = in_parallel(lambda each: dependencies.is_too_old(each, record, index), capped)
            unmet += itertools.compress(capped, too_old)
        return unmet

    def _unmet(self, line: str) -> Iterator[Requirement]:
        locked = measured.locked_on(line)
        for each in self._requirements:
            results = None if each.address else locked.get(each.package)
            working = results.working if results else []
            if each.name in ("jax", "jaxlib"):
                recipe = self._catalog.release(line).recipe
                working = [recipe.versions.get(each.package, line) if recipe else line]
            if working and not any(map(each.allows, working)) and self._applies(each, line):
                yield each

    def is_ignorable(self, fit: Fit) -> bool:
        """Whether all that fails is in tests and examples, or in code that never runs.

        A function that fails on the project's exact pin too is one that its authors never call.
        A call whose arguments suit no line needs the same edit on each, so it rules out none.
        """
        pin = self.pin if fit.line == self.pinned_line else None
        exact = pin.specifier.removeprefix("==") if pin and pin.name == "jax" else ""
        ruling_out = (fault for fault in fit.here if fault.at_import or not fault.package)
        running = (fault for fault in ruling_out if fault.at_import or not fault.fails_on(exact))
        return all(
            not fault.package and (self._can_do_without(fault.file) or self._fits_no_line(fault))
            for fault in running
        )

    def _fits_no_line(self, fault: Fault) -> bool:
        lines = map(api.load().bit, self._lines)
        return fault.symbol.endswith("()") and all(x & fault.lacking for x in lines if x)

    def _can_do_without(self, file: str) -> bool:
        return self._code.only_side or (self._has_core and is_peripheral(file))

    def reasons(self, fit: Fit) -> list[Reason]:
        """Return why this line ranks where it does."""
        position, reasons = self._lines.index(fit.line), []
        newer = self._lines[position - 1] if position else None
        if self.pin:
            reasons.append(self._pins_reason("note"))
        elif newer and preference.is_sounder(fit.line, newer, self._catalog):
            avoided = preference.silent_faults(newer) - preference.silent_faults(fit.line)
            names = ", ".join(sorted(avoided))
            reasons.append(Reason(f"Line {newer} has known bugs with no workaround: {names}."))
        if newer and not self.pin:
            reasons += self._requirements_against(newer, fit.line, "blocks_newer")[:SHOWN]
        reasons += self.uses(fit)
        if not fit.fits and self._floors:  # what rules out the lines that JAX's names allow
            clean = (line for line in self._lines if self.fit(line).fits)
            unmet = {x: at for at in clean for x in self.hard_conflicts(at) if x in self._floors}
            reasons += (
                _because(x, "needs", f"fails on {at}", "blocks_older") for x, at in unmet.items()
            )
        if not reasons and newer:
            reasons += self.against(newer, fit.line)[:SHOWN]
        elif not reasons and not self._has_unread:
            reasons.append(Reason("Nothing in the repository rules out the newest line."))
        return reasons

    def uses(self, fit: Fit) -> list[Reason]:
        """Return the fit's own reasons, with what fails as a warning if it seems not to matter."""
        harmless = not fit.fits and self.is_ignorable(fit)
        return [
            replace(x, effect="warning") if harmless and x.effect == "fails" else x
            for x in fit.reasons()
        ]

    def warnings(self, line: str, versions: Mapping[str, str]) -> Iterator[Reason]:
        """Yield what fails on a line in examples and other code that the rest does not import."""
        side = self._code.side
        failing = (fault for fault in Fault.among(side.uses) if fault.fails_on(line))
        yield from (reason_for(fault, line, "warning") for fault in failing)
        for what, use in side.hints.missing(versions):
            message = f"{use.file}:{use.line} uses {what}."
            yield Reason(message, use.file, use.line, use.symbol.name, effect="warning")
        for each in (fault for fault in self.fit(line).faults if fault.unread):
            yield Reason(f"{each}.", each.file, each.line, each.symbol, each.package, "warning")

    def against(self, other: str, line: str) -> list[Reason]:
        """Return what keeps the project from moving from its line to another."""
        effect: Effect = "blocks_newer" if Version(other) > Version(line) else "blocks_older"
        faults = (fault for fault in self.fit(other).here if not fault.fails_on(line))
        uses = [reason_for(fault, line, effect) for fault in faults]
        pins = [self._pins_reason(effect)] if self.pin and self.pinned_line != other else []
        asked = self._requirements_against(other, line, effect)
        return [*uses, *pins, *(x for x in asked if not pins or x.package not in ("jax", "jaxlib"))]

    def _pins_reason(self, effect: Effect) -> Reason:
        assert self.pin
        return _because(self.pin, "asks for", f"points to line {self.pinned_line}", effect)

    def _requirements_against(self, other: str, line: str, effect: Effect) -> list[Reason]:
        here = self.soft_conflicts(line)
        unmet = [
            *self.hard_conflicts(other),
            *(x for x in self.soft_conflicts(other) if x not in here),
        ]
        return [_because(each, "asks for", f"fails on {other}", effect) for each in unmet]

    @functools.cached_property
    def _others(self) -> list[Requirement]:
        """The requirements on packages outside the lines, which no compatibility table covers."""
        stack = self._catalog.record("current", "cpu").first.versions
        return [x for x in self._requirements if x.name not in stack and not x.is_lines_own]

    @functools.cached_property
    def _using_jax(self) -> list[Requirement]:
        return dependencies.using_jax(self._others, self.index) if self.index else []

    def _fit(self, line: str) -> Fit:
        faults, later, judged = [*self._own_faults], dict[str, str](), dict[str, str]()
        for each in self._using_jax:
            assert self.index
            best = dependencies.best_release(each, self._catalog.outline(line), self.index)
            faults += best.faults
            if best.version:
                (later if best.is_later else judged)[each.package] = best.version
        for fetched in self._fetched:
            faults += dependencies.faults_at_url(fetched, line)
        return Fit(line, tuple(faults), later, judged)


def caps(each: Requirement) -> list[Specifier]:
    """Return the parts of its specifier that keep newer releases out."""
    return [s for s in SpecifierSet(each.specifier) if s.operator in ("==", "~=", "<", "<=")]


def _because(each: Requirement, verb: str, result: str, effect: Effect) -> Reason:
    message = f"{each.place} {verb} {each.text}, which {result}."
    return Reason(message, each.file, each.line, package=each.name, effect=effect)


def line_of(pin: Requirement, lines: list[str]) -> str:
    """Return the newest line that a pin or cap allows, or else the line of its time."""
    if inside := [line for line in lines if pin.allows(line)]:
        return inside[0]
    known = [r.version for r in api.load().releases if pin.allows(r.version)]
    asked = release_of(known[-1] if known and pin.name == "jax" else caps(pin)[0].version)
    # The first line of its series that is not older. jaxlib 0.1 went with jax 0.2.
    series = [x for x in lines if series_of(x) == max(asked.release[:2], (0, 2))]
    newer = [line for line in series or lines if Version(line) >= asked]
    return newer[-1] if newer else (series or lines)[0]
