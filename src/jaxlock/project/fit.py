"""Ranks the lines for a repository, and says which uses and pins set the bounds."""

import datetime
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet

from jaxlock import api, compatibility
from jaxlock.api import layout
from jaxlock.catalog import Catalog
from jaxlock.diagnosis.ways import in_words
from jaxlock.project.library import Fault, Registry
from jaxlock.project.wanted import Wanted
from jaxlock.record import numbers
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.releases import System

_RELEASES_TRIED = 3
_SHOWN = 3


@dataclass(frozen=True)
class Reason:
    message: str
    file: str | None = None
    line: int | None = None
    symbol: str | None = None
    package: str | None = None


@dataclass(frozen=True)
class Fit:
    line: str
    faults: tuple[Fault, ...]
    """Of the repository and of the releases that this line would get, wherever they fail."""
    later: dict[str, str] = field(default_factory=dict)
    """The dependencies that work here only at another release than the cutoff gives."""

    @property
    def here(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.failing & api.load().bit(self.line)]

    @property
    def fits(self) -> bool:
        """A dependency's function may never be called, so that alone rules no line out."""
        return not any(fault.at_import or not fault.package for fault in self.here)

    def releases(self) -> int:
        """The unbroken run around the line on which nothing fails that works on the line."""
        index = api.load()
        bit, ruled_out = index.bit(self.line), 0
        for fault in self.faults:
            ruled_out |= 0 if fault.failing & bit else fault.failing
        runs = ((2 << last) - (1 << first) for first, last in layout.runs(index.every & ~ruled_out))
        return next((run for run in runs if run & bit), 0)

    def range(self) -> tuple[str | None, str | None]:
        index, run = api.load(), self.releases()
        if not self.fits or not run:
            return None, None
        found = index.among(run)
        return None if run & 1 else found[0].version, found[
            -1
        ].version if run << 1 < index.every else None

    def reasons(self) -> Iterator[Reason]:
        index, run = api.load(), self.releases()
        below, above = (run & -run) >> 1, 1 << run.bit_length()
        for edge in (index.bit(self.line), below, above):
            at_edge = {fault.symbol: fault for fault in self.faults[::-1] if fault.failing & edge}
            shown = [f for f in [*at_edge.values()][::-1] if edge & run or f not in self.here]
            for fault in shown[:_SHOWN]:
                message = f"{fault}, which works in {_working(fault, self.line)}."
                message = message if fault.lacking else f"{fault}."
                yield Reason(message, fault.file, fault.line, fault.symbol, fault.package)


def _working(fault: Fault, line: str) -> str:
    index = api.load()
    at, runs = (
        index.bit(line).bit_length() - 1,
        [*layout.runs(index.every & ~fault.failing & ~fault.lacking)],
    )
    if not runs:
        return "no release"
    first, last = min(runs, key=lambda run: max(run[0] - at, at - run[1]))
    newest = index.releases[last].version if last + 1 < len(index.releases) else None
    return in_words((index.releases[first].version if first else None, newest))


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
            for each in self.objections(self._lines[at - 1])[:_SHOWN]:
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
        """The dependencies that use JAX, other than the lines' own, which the table covers."""
        stack = next(iter(self._catalog.record("current", "cpu").platforms.values())).versions
        others = {
            w.name: w
            for w in sorted(self._wanted, key=lambda w: bool(w.specifier))
            if w.role == "required" and not (w.address or w.is_lines_own or w.name in stack)
        }

        def uses_jax(each: Wanted) -> bool:
            newest = self._registry.releases(each)[:1] if self._registry else []
            return any(
                self._registry and self._registry.uses_jax(each.name or "", r) for r in newest
            )

        chosen = in_parallel(uses_jax, [*others.values()])
        return [each for each, yes in zip(others.values(), chosen, strict=True) if yes]

    def _fit(self, line: str) -> Fit:
        faults, later = [*self._own], dict[str, str]()
        for each in self._libraries if self._registry else ():
            found, version = self._release(each, line)
            faults += found
            later |= {each.name or "": version} if version else {}
        return Fit(line, tuple(faults), later)

    def _release(self, each: Wanted, line: str) -> tuple[list[Fault], str | None]:
        """The faults of the best release for a line, and its version if it is not the era's."""
        assert self._registry
        request, bit = self._catalog.record(line, "cpu").request, api.load().bit(line)
        day = datetime.date.fromisoformat(request.cutoff or "9000-01-01")
        every = [r for r in self._registry.releases(each) if r.links]
        era, after = [r for r in every if r.day <= day], [r for r in every[::-1] if r.day > day]
        # The project's Python may be taken in place of the line's, so only JAX is asked about.
        system, name, tried = System("3.99", "linux-64"), each.name or "", []
        obstacle = None
        for row, most in ((era, 1), (after, _RELEASES_TRIED)):
            judged = self._registry.allowed(row[:16], system, {"jax": line})
            for release, problem in judged:
                if problem and not problem.startswith("needs Python"):
                    obstacle = obstacle or f"{release.version} {problem}"
                    continue
                faults = self._registry.faults(name, release)
                tried.append((faults, release.version if era and row is after else None))
                if not any(fault.failing & bit for fault in faults):
                    return tried[-1]
                if not (most := most - 1):
                    break
        if tried or not obstacle:
            counted = ((sum(bool(f.failing & bit) for f in x[0]), x) for x in tried)
            return min(counted, key=lambda pair: pair[0], default=(0, ([], None)))[1]
        return [Fault(f"{name}, whose {obstacle}", each.file, each.line, bit, True, name)], None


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
