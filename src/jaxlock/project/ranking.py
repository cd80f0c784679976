"""Ranks the lines for a repository, by its code, its pins and its dependencies."""

import functools
import itertools
from collections.abc import Iterator, Sequence

from packaging.specifiers import SpecifierSet

from jaxlock import api, compatibility
from jaxlock.catalog import Catalog
from jaxlock.project import dependencies
from jaxlock.project.fit import SHOWN, Fit, Reason
from jaxlock.project.library import Fault, Registry
from jaxlock.project.wanted import Wanted
from jaxlock.record import numbers


class Ranking:
    def __init__(
        self,
        catalog: Catalog,
        uses: list[api.Use],
        wanted: Sequence[Wanted],
        registry: Registry | None,
    ) -> None:
        """With no `registry`, the dependencies' source is not read."""
        self._catalog, self._registry, self._own = catalog, registry, Fault.among(uses)
        self._wanted = [w for w in wanted if w.role != "optional" and not w.left_out and w.name]
        self._lines = catalog.lines()
        self.pin, self.pointed = _pointed(wanted, self._lines)
        self.fit = functools.cache(self._fit)

    def candidates(self, lines: Sequence[str]) -> Iterator[Fit]:
        """Best first. A dependency's source is fetched only as far down as the list is read."""
        index, flawed = api.load(), []

        def own_faults(line: str) -> int:
            return len({fault.symbol for fault in self._own if fault.failing & index.bit(line)})

        def cost(line: str) -> tuple[int, ...]:
            at = self._lines.index(line)
            if self.pointed:
                return own_faults(line), abs(at - self._lines.index(self.pointed)), at
            return own_faults(line), len(self.objections(line)), at

        for _, alike in itertools.groupby(sorted(lines, key=cost), own_faults):
            for fit in map(self.fit, alike):
                trusted = fit.line == self.pointed and fit.fits
                if trusted or not any(fault.package for fault in fit.here):
                    yield fit
                else:
                    flawed.append(fit)
            yield from sorted(flawed, key=lambda fit: (not fit.fits, len(fit.here)))
            flawed.clear()

    def objections(self, line: str) -> list[Wanted]:
        """The requirements that no working release meets on a line."""
        table, found = compatibility.read(line), []
        for each in self._wanted:
            span = table.libraries.get(each.name or "") if table and not each.address else None
            if each.name in ("jax", "jaxlib") and not each.allows(line):
                found.append(each)
            elif span and each.name not in ("numpy", "scipy"):
                found += [each] * (not any(map(each.allows, (*span.passed, *span.inferred))))
        return found

    def reasons(self, fit: Fit) -> list[Reason]:
        found = []
        if self.pin:
            message = (
                f"{self.pin.place} asks for {self.pin.text}, which points to line {self.pointed}."
            )
            found.append(Reason(message, self.pin.file, self.pin.line, package=self.pin.name))
        elif (at := self._lines.index(fit.line)) > 0:
            for each in self.objections(self._lines[at - 1])[:SHOWN]:
                message = (
                    f"{each.place} asks for {each.text}, which fails on {self._lines[at - 1]}."
                )
                found.append(Reason(message, each.file, each.line, package=each.name))
        found += fit.reasons()
        if not found and (at := self._lines.index(fit.line)) > 0:
            found += self.fit(self._lines[at - 1]).reasons()
        return found or [Reason("Nothing in the repository rules out the newest line.")]

    @functools.cached_property
    def _libraries(self) -> list[Wanted]:
        """Not the lines' own, which the compatibility table covers."""
        stack = self._catalog.record("current", "cpu").first.versions
        others = [each for each in self._wanted if each.name not in stack]
        return dependencies.using_jax(others, self._registry) if self._registry else []

    def _fit(self, line: str) -> Fit:
        faults, later = [*self._own], dict[str, str]()
        for each in self._libraries:
            assert self._registry
            record = self._catalog.record(line, "cpu")
            found, version = dependencies.best_release(each, record, self._registry)
            faults += found
            later |= {each.name or "": version} if version else {}
        return Fit(line, tuple(faults), later)


def _pointed(wanted: Sequence[Wanted], lines: list[str]) -> tuple[Wanted | None, str | None]:
    """The pin or cap on jax or jaxlib that says most, and the line of its era."""
    pins = [w for w in wanted if w.name in ("jax", "jaxlib") and not w.left_out]
    for pin in sorted(pins, key=lambda w: (w.role == "optional", w.name, "==" not in w.specifier)):
        caps = [s for s in SpecifierSet(pin.specifier) if s.operator in ("==", "~=", "<", "<=")]
        if not caps:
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
