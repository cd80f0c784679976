"""Ranks the lines for a repository, by its code, its pins and its dependencies."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

from packaging.specifiers import Specifier, SpecifierSet

from jaxlock import api, compatibility
from jaxlock.catalog import Catalog
from jaxlock.project import dependencies
from jaxlock.project.addresses import Fetched
from jaxlock.project.fit import SHOWN, Fit, Reason
from jaxlock.project.library import Fault, Registry, is_aside
from jaxlock.project.wanted import Wanted
from jaxlock.record import numbers
from jaxlock.registry.fetch import in_parallel

_NUMERICAL = ("numpy", "scipy")


class Ranking:
    def __init__(
        self,
        catalog: Catalog,
        uses: list[api.Use],
        wanted: Sequence[Wanted],
        registry: Registry | None,
        fetched: Sequence[Fetched] = (),
        floors: Sequence[Wanted] = (),
    ) -> None:
        """With no `registry`, the dependencies' source is not read."""
        self._catalog, self._registry, self._own = catalog, registry, Fault.among(uses)
        self._floors = [each for each in floors if each.name not in _NUMERICAL]
        self._has_core = any(not is_aside(use.file) for use in uses)
        self._wanted = [
            w for w in (*wanted, *floors) if w.role != "optional" and not w.left_out and w.name
        ]
        self._lines, self._fetched = catalog.lines(), fetched
        self.pin, self.pointed = _pointed(wanted, self._lines)
        self.fit = functools.cache(self._fit)

    def candidates(self, lines: Sequence[str]) -> Iterator[Fit]:
        """Best first. A dependency's source is fetched only as far down as the list is read."""
        index, position = api.load(), self._lines.index

        @functools.cache
        def own_faults(line: str) -> tuple[int, ...]:
            """Where each line has some, those in tests and examples weigh least."""
            found = {f.symbol: f.file for f in self._own if f.failing & index.bit(line)}
            found |= {w.text: w.file for w in self.objections(line) if w in self._floors}
            return bool(found), sum(not is_aside(file) for file in found.values()), len(found)

        @functools.cache
        def unhonoured(line: str) -> tuple[int, ...]:
            return () if self.pointed else (len(self.objections(line)), len(self.strains(line)))

        centre = position(self.pointed or self._lines[0])
        for _, group in itertools.groupby(sorted(lines, key=own_faults), own_faults):
            alike = sorted(group, key=lambda x: (unhonoured(x), abs(position(x) - centre)))
            unfit: list[Fit] = []
            for _, equals in itertools.groupby(alike, unhonoured):
                yield from self._cleanest(equals, unfit)
            yield from sorted(unfit, key=lambda fit: len(fit.here))
            # What the code suits best shows its age, so the other lines are tried outward from it.
            centre = position(self.pointed or alike[0])

    def _cleanest(self, lines: Iterable[str], unfit: list[Fit]) -> Iterator[Fit]:
        """Those on which a dependency fails to import go into `unfit`."""
        flawed = []
        for fit in map(self.fit, lines):
            theirs = [fault for fault in fit.here if fault.package]
            if any(fault.at_import for fault in theirs):
                unfit.append(fit)
            elif not theirs or fit.line == self.pointed or not fit.fits:
                yield fit
            else:
                flawed.append(fit)
        yield from sorted(flawed, key=lambda fit: len(fit.here))

    def objections(self, line: str) -> list[Wanted]:
        """The requirements that no working release meets on a line."""
        return [each for each in self._unmet(line) if each.name not in _NUMERICAL]

    def strains(self, line: str) -> list[Wanted]:
        """Lesser objections: NumPy, SciPy, and capped packages that the line has outgrown."""
        found = [each for each in self._unmet(line) if each.name in _NUMERICAL]
        if registry := self._registry:
            record = self._catalog.record(line, "cpu")
            capped = [w for w in self._others if _caps(w) and w.role == "required" and not w.marker]
            found += itertools.compress(
                capped, in_parallel(lambda w: dependencies.outgrown(w, record, registry), capped)
            )
        return found

    def _unmet(self, line: str) -> Iterator[Wanted]:
        table = compatibility.read(line)
        for each in self._wanted:
            span = table.libraries.get(each.name or "") if table and not each.address else None
            working = span.installable if span else []
            working = [line] if each.name in ("jax", "jaxlib") else working
            if working and not any(map(each.allows, working)):
                yield each

    def excuses(self, fit: Fit) -> bool:
        """Whether all that fails is in tests and examples, or in code that never runs.

        A function that fails on the project's exact pin too is one that its authors never call.
        """
        exact = (
            self.pin and self.pin.name == "jax" and fit.line == self.pointed and self.pin.specifier
        )
        bit = api.load().bit((exact or "").removeprefix("=="))
        ruling = (fault for fault in fit.here if fault.at_import or not fault.package)
        return all(
            (fault.failing & bit and not fault.at_import)
            or (self._has_core and not fault.package and is_aside(fault.file))
            for fault in ruling
        )

    def reasons(self, fit: Fit) -> list[Reason]:
        found = []
        if self.pin:
            message = (
                f"{self.pin.place} asks for {self.pin.text}, which points to line {self.pointed}."
            )
            found.append(Reason(message, self.pin.file, self.pin.line, package=self.pin.name))
        elif (at := self._lines.index(fit.line)) > 0:
            newer, here = self._lines[at - 1], self.strains(fit.line)
            against = [*self.objections(newer), *(w for w in self.strains(newer) if w not in here)]
            for each in against[:SHOWN]:
                message = f"{each.place} asks for {each.text}, which fails on {newer}."
                found.append(Reason(message, each.file, each.line, package=each.name))
        found += fit.reasons()
        if not fit.fits:  # the lines that JAX's names alone would have given
            clean = (x for x in self._lines if self.fit(x).fits) if self._floors else ()
            unmet = {w: x for x in clean for w in self.objections(x) if w in self._floors}
            for each, line in unmet.items():
                message = f"{each.place} needs {each.text}, which fails on {line}."
                found.append(Reason(message, each.file, each.line, package=each.name))
        if not found and (at := self._lines.index(fit.line)) > 0:
            found += self.fit(self._lines[at - 1]).reasons()
        return found or [Reason("Nothing in the repository rules out the newest line.")]

    @functools.cached_property
    def _others(self) -> list[Wanted]:
        """Not the lines' own, which the compatibility table covers."""
        stack = self._catalog.record("current", "cpu").first.versions
        return [w for w in self._wanted if w.name not in stack and not w.is_lines_own]

    @functools.cached_property
    def _libraries(self) -> list[Wanted]:
        return dependencies.using_jax(self._others, self._registry) if self._registry else []

    def _fit(self, line: str) -> Fit:
        faults, later, judged = [*self._own], dict[str, str](), dict[str, str]()
        for each in self._libraries:
            assert self._registry
            record = self._catalog.record(line, "cpu")
            best = dependencies.best_release(each, record, self._registry)
            faults += best.faults
            if best.version:
                (later if best.is_later else judged)[each.name or ""] = best.version
        for fetched in self._fetched:
            faults += dependencies.at_address(fetched, line)
        return Fit(line, tuple(faults), later, judged)


def _caps(each: Wanted) -> list[Specifier]:
    return [s for s in SpecifierSet(each.specifier) if s.operator in ("==", "~=", "<", "<=")]


def _pointed(wanted: Sequence[Wanted], lines: list[str]) -> tuple[Wanted | None, str | None]:
    """The pin or cap on jax or jaxlib that says most, and the line of its era."""
    pins = [w for w in wanted if w.name in ("jax", "jaxlib") and not w.left_out]
    for pin in sorted(pins, key=lambda w: (w.role == "optional", w.name, "==" not in w.specifier)):
        if not (caps := _caps(pin)):
            continue
        if inside := [line for line in lines if pin.allows(line)]:
            return pin, inside[0]
        known = [r.version for r in api.load().releases if pin.allows(r.version)]
        at = numbers(known[-1] if known and pin.name == "jax" else caps[0].version)
        # The first line of its series that is not older. jaxlib 0.1 went with jax 0.2.
        series = [line for line in lines if numbers(line)[:2] == max(at[:2], (0, 2))]
        newer = [line for line in series or lines if numbers(line) >= at]
        return pin, newer[-1] if newer else (series or lines)[0]
    return None, None
