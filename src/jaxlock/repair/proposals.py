"""Proposes the moves that may cure a failure. They only set an order, and a run decides."""

import contextlib
import datetime
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from jaxlock import measured
from jaxlock.diagnosis.finding import Finding
from jaxlock.project.read import well_known
from jaxlock.record import normalise
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.releases import Release
from jaxlock.repair import source
from jaxlock.repair.packages import Packages, Unavailable, allows
from jaxlock.repair.suspects import Clash, Suspects

#: How far back a package is tried when nothing shows a better release.
_STEPS_BACK = tuple(datetime.timedelta(days) for days in (1, 150, 540))
#: Reading a release costs less than running it, so the source is searched further.
_STEPS_READ = (*_STEPS_BACK, datetime.timedelta(1100), datetime.timedelta(2200))
_STEPS_OF_ALL = tuple(datetime.timedelta(days) for days in (45, 200, 540))
_MOST_GUESSED = 2


@dataclass(frozen=True)
class Proposal:
    moves: Mapping[str, str]
    why: str
    is_nearest: bool = False
    """Whether the nearer releases are known to fail, so that none of them needs a run."""
    is_wholesale: bool = False
    """Whether it moves many packages by their dates, of which most will not be needed."""


class Proposals:
    def __init__(self, packages: Packages, suspects: Suspects) -> None:
        self.packages, self.suspects = packages, suspects
        self.versions = {name: dist.version for name, dist in suspects.installed.items()}

    def stages(self) -> Iterator[list[Proposal]]:
        """Yield groups of proposals, from those with the most evidence to mere guesses."""
        first, others = self.suspects.clashes[:1], self.suspects.clashes[1:]
        yield [*self._from_the_metadata(), *self._from_the_tables(), *self._for(first)]
        yield [x for each in first for x in self._earlier(each.provider, _STEPS_BACK[:2])]
        yield [*self._for(others[:2])]
        yield [*self._all_of_the_callers_time()]
        yield [*self._for(others[2:]), *self._newest_in_the_traceback()]
        yield [*self._guesses()]
        yield from ([each] for each in self._all_of_another_time())

    def _for(self, clashes: list[Clash]) -> Iterator[Proposal]:
        for clash in clashes:
            yield from self._from_the_source(clash)
            yield from self._pinned_under_an_extra(clash)
            yield from self._by_date(clash)

    def _to(
        self, name: str, release: Release | None, why: str, is_nearest: bool = False
    ) -> Iterator[Proposal]:
        now = self.versions.get(name)
        if release and (not now or Version(release.version) != Version(now)):
            yield Proposal({name: release.version}, why, is_nearest)

    def _meeting(self, need: Requirement) -> Release | None:
        """Return the nearest release that a requirement allows, or the newest of a new package."""
        name, packages = normalise(need.name), self.packages
        now = self.versions.get(name)
        ordered = packages.nearest_first(name, now) if now else packages.releases(name)[::-1]
        return next((x for x in ordered if allows(need, x.version)), None)

    def _named(self, name: str | None) -> str:
        return f"{name} {self.versions[name]}" if name else "your code"

    def _from_the_metadata(self) -> Iterator[Proposal]:
        """Meet what the packages in the traceback require, and supply a module that is missing."""
        running = self.suspects.running
        for name in (x for x in running[:3] if x in self.versions):
            why = f"The requirements of {self._named(name)} were not met."
            yield Proposal({name: self.versions[name]}, why, is_nearest=True)
        if not (top := self.suspects.missing_module):
            return
        # A name is never guessed, since on the index it may be a stranger's.
        declared = [x for name in running[:2] for x in self._ever_declared(name)]
        known = [Requirement(x) for x in filter(None, [well_known.PACKAGES.get(top)])]
        fitting = [x for x in declared if well_known.supplies(normalise(x.name), top)]
        for need in (known or fitting)[:1]:
            name = normalise(need.name)
            yield from self._to(name, self._meeting(need), f"It has the module {top}.", True)

    def _ever_declared(self, name: str) -> Iterator[Requirement]:
        """Yield what a package declares under any extra, in this release or in its newest."""
        newest = [x.version for x in self.packages.releases(name)[-1:] if x.wheels]
        for version in (self.versions[name], *newest):
            with contextlib.suppress(Unavailable):
                yield from self.packages.declared(name, version)

    def _from_the_tables(self) -> Iterator[Proposal]:
        for finding in self.suspects.run.failure.errors:
            why = re.split(r"(?<=\.) ", finding.message)[0]
            for texts in ([finding.library_fix or ""], finding.requirements):
                if moves := self._moves_for(texts):
                    yield Proposal(moves, why, not any("==" in each for each in texts))
            yield from self._to("jax", self._jax_for(finding), why, is_nearest=True)
        jax = self.versions.get("jax", "")
        for name in self.suspects.packages if jax else ():
            if name != "jax" and (best := measured.best(name, jax)):
                why = f"{name} {best} was measured to work with jax {jax}."
                yield from self._to(name, self._meeting(Requirement(f"{name}=={best}")), why)

    def _moves_for(self, texts: Sequence[str]) -> dict[str, str]:
        try:
            needs = {normalise(x.name): x for x in map(Requirement, texts)}
        except InvalidRequirement:
            return {}
        unmet = {
            n: x for n, x in needs.items() if n in self.versions and not allows(x, self.versions[n])
        }
        found = {name: self._meeting(need) for name, need in unmet.items()}
        return {n: x.version for n, x in found.items() if x} if all(found.values()) else {}

    def _jax_for(self, finding: Finding) -> Release | None:
        first, last = finding.jax
        bounds = ",".join(filter(None, [first and f">={first}", last and f"<={last}"]))
        return self._meeting(Requirement(f"jax{bounds}")) if "jax" in self.versions else None

    def _paths(self, name: str, day: datetime.date | None) -> Iterator[list[Release]]:
        """Yield the runs of releases that lead away from the present one, the likeliest first."""
        packages, now = self.packages, self.versions[name]
        own = packages.date(name, now)
        earlier = [packages.as_of(name, own - step) for step in _STEPS_READ] if own else []
        for end in filter(
            None, [packages.as_of(name, day), *packages.releases(name)[-1:], *earlier]
        ):
            yield packages.between(name, now, end.version)

    def _nearest(self, name: str, other: str | None, test: source.Test) -> Release | None:
        day = self.packages.date(other, self.versions[other]) if other else None
        found = (source.nearest(self.packages, name, x, test) for x in self._paths(name, day))
        return next(filter(None, found), None)

    def _from_the_source(self, clash: Clash) -> Iterator[Proposal]:
        lack, installed = self.suspects.lack, self.suspects.installed
        if not lack.name or clash is not self.suspects.clashes[0]:
            return
        tests = source.tests_for_having(lack.name, lack.module * (not lack.cls), lack.function)
        is_dated = any(x.symbol and any(x.jax) for x in self.suspects.run.failure.errors)
        if not (clash.provider == "jax" and is_dated):  # the index of JAX's API is more exact
            failed = (each for each in tests if not each(installed[clash.provider]))
            every = (self._nearest(clash.provider, clash.caller, each) for each in failed)
            found = next(filter(None, every), None)
            why = f"{self._named(clash.caller)} uses {lack.name}, which this release has."
            yield from self._to(clash.provider, found, why, is_nearest=True)
        if clash.caller and clash.use and (path := clash.use.inside):
            text = source.text_in(installed[clash.caller], path)
            line = clash.use.source if lack.name in clash.use.source else lack.name
            if line in text:
                found = self._nearest(
                    clash.caller,
                    clash.provider,
                    lambda dist: line not in source.text_in(dist, path),
                )
                why = f"It is the nearest release in which {path} has no such use of {lack.name}."
                yield from self._to(clash.caller, found, why, is_nearest=True)

    def _pinned_under_an_extra(self, clash: Clash) -> Iterator[Proposal]:
        now = self.versions[clash.provider]
        for need in self._ever_declared(clash.caller) if clash.caller else ():
            if normalise(need.name) == clash.provider and not allows(need, now):
                why = f"{clash.caller} states {need.name}{need.specifier}."
                yield from self._to(clash.provider, self._meeting(need), why)

    def _by_date(self, clash: Clash) -> Iterator[Proposal]:
        """Take either package to the time of the other, or the caller to its newest release."""
        packages, caller, provider = self.packages, clash.caller, clash.provider
        if not caller:
            return
        for name, other in ((provider, caller), (caller, provider)):
            then = packages.as_of(name, packages.date(other, self.versions[other]))
            yield from self._to(name, then, f"{name} and {other} are then closer in age.")
        yield from self._newest(caller)

    def _newest(self, name: str) -> Iterator[Proposal]:
        for newest in self.packages.releases(name)[-1:]:
            if Version(newest.version) > Version(self.versions[name]):
                yield from self._to(name, newest, f"A later {name} has dealt with it.")

    def _newest_in_the_traceback(self) -> Iterator[Proposal]:
        for name in [x for x in self.suspects.running if x in self.versions][:3]:
            yield from self._newest(name)

    def _all_of_the_callers_time(self) -> Iterator[Proposal]:
        """Take all that a package needs, directly or not, back to the day that it came out."""
        running = [x for x in self.suspects.running if x in self.versions]
        callers = [*running[:1], *running[-1:]] or [x.provider for x in self.suspects.clashes[:2]]
        for caller in dict.fromkeys(callers):
            if day := self.packages.date(caller, self.versions[caller]):
                why = f"It is then closer in age to {self._named(caller)}."
                yield from self._back_to(day, self._needed_by(caller), why)

    def _back_to(self, day: datetime.date, names: list[str], why: str) -> Iterator[Proposal]:
        every = zip(names, in_parallel(lambda x: self.packages.as_of(x, day), names), strict=True)
        then = {name: release.version for name, release in every if release}
        if moves := {x: v for x, v in then.items() if Version(v) < Version(self.versions[x])}:
            yield Proposal(moves, why, is_wholesale=True)

    def _all_of_another_time(self) -> Iterator[Proposal]:
        """Take the suspects and all that they need to their newest releases, or some time back."""
        packages, clashes = self.packages, self.suspects.clashes
        named = [*self.suspects.packages, *(x for y in clashes for x in (y.caller, y.provider))]
        suspects = [x for x in dict.fromkeys(named) if x and x in self.versions]
        names = [*dict.fromkeys([*suspects, *(x for y in suspects for x in self._needed_by(y))])]
        days = [*filter(None, in_parallel(lambda x: packages.date(x, self.versions[x]), names))]
        newest = {x: y.moves[x] for x in names for y in self._newest(x)}
        if newest:
            yield Proposal(newest, "A later release has dealt with it.", is_wholesale=True)
        for step in _STEPS_OF_ALL if days else ():
            why = "An earlier release does not fail in this way."
            yield from self._back_to(max(days) - step, names, why)

    def _needed_by(self, caller: str) -> list[str]:
        """Return the installed packages that one may use, less those that only follow jax."""
        reached = [caller]
        for name in reached:
            version = self.versions[name]
            read = self.packages.declared if name == caller else self.packages.required
            needed = dict.fromkeys(normalise(x.name) for x in read(name, version))
            reached += (x for x in needed if x in self.versions and x not in reached)
        return [x for x in reached[1:] if not re.match(r"jaxlib|jax-cuda|nvidia-|libtpu", x)]

    def _guesses(self) -> Iterator[Proposal]:
        """Try earlier and later releases of the suspects, where nothing dates the failure."""
        names = [*self.suspects.packages, *(each.provider for each in self.suspects.clashes)]
        for name in [x for x in dict.fromkeys(names) if x in self.versions][:_MOST_GUESSED]:
            yield from self._earlier(name, _STEPS_BACK)
            yield from self._newest(name)

    def _earlier(self, name: str, steps: Sequence[datetime.timedelta]) -> Iterator[Proposal]:
        """Propose the previous release of a package, and those from some time before."""
        now, day = self.versions[name], self.packages.date(name, self.versions[name])
        previous = [x for x in self.packages.releases(name) if Version(x.version) < Version(now)]
        dated = [self.packages.as_of(name, day - step) for step in steps] if day else []
        for release in (*previous[-1:], *dated):
            yield from self._to(name, release, f"An earlier {name} does not fail in this way.")
