"""Judges the libraries' uses against this JAX, and confirms by a run what a run can show."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from jaxlock import api
from jaxlock._util.versions import release_of
from jaxlock.api import Symbol, Use, release_sets
from jaxlock.api.paths import is_unsupported
from jaxlock.diagnosis import advice, pasted
from jaxlock.diagnosis.doctor.libraries import Library, module_of
from jaxlock.diagnosis.doctor.probe_runner import Step, StepResult
from jaxlock.diagnosis.explain import explain_here
from jaxlock.diagnosis.finding import Finding

MOST_FOR_A_LIBRARY = 6


@dataclass(frozen=True)
class FailingUse:
    """A library's use, and the part of its name that this JAX lacks."""

    library: Library
    use: Use
    symbol: Symbol


@dataclass(frozen=True)
class Review:
    libraries: list[Library]
    jax: str

    @cached_property
    def indexed(self) -> bool:
        return bool(api.load().bit(self.jax))

    @cached_property
    def release(self) -> int:
        """This JAX or, if the index does not have it, the one before."""
        index = api.load()
        earlier = index.up_to(str(release_of(self.jax)))
        return release_sets.newest(earlier) or release_sets.oldest(index.every)

    @cached_property
    def faults(self) -> list[FailingUse]:
        uses = ((library, use) for library in self.libraries for use in library.uses)
        missing = ((library, use, use.missing(self.release)) for library, use in uses)
        return [FailingUse(library, use, symbol) for library, use, symbol in missing if symbol]

    def steps(self) -> list[Step]:
        modules = []
        for library in self.libraries:
            using = {use.file for use in library.uses if use.at_import}
            # A library for which JAX is one backend of several may take long to import.
            if using and (library.needs_jax or len(using) > len(library.files) / 5):
                modules += sorted({library.packages(file)[0] for file in using})
            elif library.is_top_level:
                supported = (x.file for x in library.uses if not is_unsupported(x.file))
                modules += sorted({library.packages(file)[0] for file in supported})
        for fault in self.faults:
            file = fault.use.file
            inner = [module_of(file)] if fault.use.at_import else []
            modules += [x for x in (*fault.library.packages(file), *inner) if not is_unsupported(x)]
        uses = (use for library in self.libraries for use in library.uses)
        asked = [x.symbol for x in self.faults] + [x.symbol for x in uses if not self.indexed]
        names = sorted({x.name for x in asked if re.fullmatch(r"jax(lib)?\.[\w.]+", x.name)})
        loads = [("load", name) for name in dict.fromkeys(modules)]
        return [*loads, ("loaded", ""), ("absent", " ".join(names))]

    def errors(self, outcomes: dict[Step, StepResult]) -> Iterator[Finding]:
        """Yield the packages that do not import. A single module that does not is a warning."""
        for library in self.libraries:
            packages = {x for use in library.uses for x in library.packages(use.file)}
            for (action, name), outcome in outcomes.items():
                if action == "load" and name in packages and outcome.failed:
                    outermost = not any(name.startswith(f"{other}.") for other in packages)
                    yield from self._failure(library, name, outcome, outermost)

    def _failure(
        self, library: Library, name: str, outcome: StepResult, outermost: bool
    ) -> Iterator[Finding]:
        command = f"`import {name}`"
        read = explain_here([pasted.cleaned(outcome.output + "\n")], self.jax)[0]
        skews = [x for x in read if x.severity == "error" and x.kind != "unknown"]
        for finding in skews:
            owner = self._owner(outcome.error) if finding.package not in ("jax", "jaxlib") else None
            message = f"{command} fails. {finding.message}"
            yield replace(
                finding, message=message, package=owner or finding.package, failing_import=name
            )
        if skews or not outermost:
            return
        opening = f"{command} {outcome.how}."
        if not re.match(r"ModuleNotFoundError: No module named '\w+'", outcome.last_line):
            message = f"{opening} jaxlock cannot tell why."
            yield Finding("error", "unknown", message, library.name, failing_import=name)
        elif unmet := sorted(library.unmet):  # otherwise it is an extra that nobody asked for
            message = f"{opening} {library.name} declares {', '.join(unmet)}: not installed."
            yield Finding("error", "broken_install", message, library.name).fixed_by(*unmet)

    def _owner(self, traceback: str) -> str | None:
        owners = {str(path): x.name for x in self.libraries for path in x.files.values()}
        paths = reversed(re.findall(r'File "(.*?)", line', traceback))
        last = next((x for x in paths if not re.search(r"[/\\]jax(lib)?[/\\]_src|^<", x)), "")
        return owners.get(last)

    def warnings(self, outcomes: dict[Step, StepResult]) -> tuple[list[Finding], list[str]]:
        """Return the uses worth reading, nearest change first, and the names of the rest."""
        groups: dict[tuple[str, str], list[FailingUse]] = {}
        for fault in self._not_disproven(outcomes):
            groups.setdefault((fault.library.name, fault.symbol.name), []).append(fault)
        ranked = sorted(groups.values(), key=lambda x: (self._distance(x[0].symbol), -len(x)))
        shown: list[Finding] = []
        rest = []
        for group in ranked:
            if sum(x.package == group[0].library.name for x in shown) < MOST_FOR_A_LIBRARY:
                shown.append(self._warning(group))
            else:
                rest.append(f"{group[0].symbol.name} ({group[0].library.name})")
        return shown, rest

    def _not_disproven(self, outcomes: dict[Step, StepResult]) -> Iterator[FailingUse]:
        answers = {action: set(x.answer) for (action, _), x in outcomes.items() if not x.failed}
        loaded, absent = answers.get("loaded", set()), answers.get("absent")
        supported = {x.name: _supported(x, loaded) for x in self.libraries}
        for fault in self.faults:
            use, name = fault.use, fault.symbol.name
            if use.at_import and module_of(use.file) in loaded:
                continue  # it ran, so a guard that we did not follow protects it
            askable = absent is not None and "." in name and not name.endswith(")")
            if askable and not use.at_import and name not in (absent or ()):
                continue  # the probe found it, so the index is wrong about this build
            # What fails on every JAX that the library can run on is dead code, and not skew.
            alive = release_sets.without(supported[fault.library.name], use.failing)
            if alive and not is_unsupported(use.file):
                yield fault
        known = {fault.use for fault in self.faults}
        for library in self.libraries if absent and not self.indexed else ():
            for use in library.uses:
                gone = use.symbol.name in (absent or ())
                if gone and use.reached & self.release and use not in known:
                    yield FailingUse(library, use, use.symbol)

    def _distance(self, symbol: Symbol) -> int:
        stretch = release_sets.nearest_run(api.load().stretches(symbol), self.release)
        return release_sets.distance(self.release, stretch)

    def _warning(self, group: list[FailingUse]) -> Finding:
        library, use, symbol = group[0].library, group[0].use, group[0].symbol
        more = len({(x.use.file, x.use.line) for x in group}) - 1
        where = f"{use.file}:{use.line} and {more} more" if more else f"{use.file}:{use.line}"
        verb = "makes a call that does not fit" if symbol.name.endswith("()") else "uses"
        opening = f"{library.name} {library.version} ({where}) {verb} {symbol.name}"
        when = "that module is imported" if use.at_import else "that code runs"
        if not symbol.lacks & self.release:
            message = f"{opening}, which jax {self.jax} does not have. It fails if {when}."
            ends = (api.load().span(symbol)[0], None)
            return Finding("warning", "removed_api", message, library.name, symbol.name, ends)
        situation = f"On jax {self.jax} it fails if {when}."
        found = advice.skew(symbol, self.release, library.name, opening, situation=situation)
        return replace(found, severity="warning", symbol=symbol.name.removesuffix("()"))


def _supported(library: Library, loaded: set[str]) -> int:
    """Return the releases that a library declares, and on which its loaded modules import."""
    releases = library.declared
    for use in library.uses:
        if use.at_import and module_of(use.file) in loaded:
            releases = release_sets.without(releases, use.failing)
    return releases or api.load().every
