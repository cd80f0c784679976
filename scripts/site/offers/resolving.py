"""Answers the questions about each release from the index, and writes the tables of offers."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from packaging.version import Version

from jaxlock._util import files, sealed
from jaxlock._util.console import say
from jaxlock.record import Record, name_in
from jaxlock.registry.releases import ReleaseCache, System
from jaxlock.registry.sources import Sources
from jaxlock.resolve.messages import Conflict
from jaxlock.resolve.resolver import Resolver, pins
from scripts.site import hardware, offers
from scripts.site.hardware import Hardware
from scripts.site.inputs import Inputs
from scripts.site.offers import Offer, questions
from scripts.site.offers.closure import Checker, NoWheel, Obstacle, Unpinned
from scripts.site.offers.questions import Guest, Questions

_WORKERS = 4
_JAX = ("jax", "jaxlib")

Versions = dict[str, str]


@dataclass(frozen=True)
class Base:
    """The lock of one hardware, on top of which libraries are installed."""

    hardware: Hardware
    record: Record
    locked: Mapping[str, str]
    checker: Checker
    sources: Sources

    @property
    def system(self) -> System:
        return System.oldest(self.record, self.hardware.platform, self.record.request.python)

    def changes(self, roots: Iterable[str], versions: Mapping[str, str]) -> Versions:
        """Return what the roots need of these versions and the lock lacks. Raises Obstacle."""
        lock = self.record.on(self.hardware.platform)
        needed = self.checker.closure(roots, {**self.locked, **versions}, lock, self.system)
        return {name: x for name, x in needed.items() if self.locked.get(name) != x}

    def beyond_lock(self, versions: Mapping[str, str]) -> Versions:
        return {name: x for name, x in versions.items() if name not in self.locked}

    def resolve(
        self, wanted: Iterable[str], constraints: Iterable[str], preferred: Mapping[str, str]
    ) -> Versions:
        """Return uv's choice of versions. Raises Obstacle."""
        request, wheels = self.record.request, self.record.on(self.hardware.platform).wheels
        resolver = Resolver(
            self.system,
            self.sources,
            preferred={**preferred, **self.locked},
            constraints=[*constraints],
            excluded=[*map(name_in, request.from_conda)],
            given=[x for x in wheels if x.name in request.from_source],
        )
        try:
            return resolver.resolve(wanted).versions
        except Conflict as conflict:
            if lacking := " or ".join(conflict.without_wheels):
                raise Obstacle(f"it needs a wheel of {lacking} that this system lacks") from None
            raise Obstacle("its requirements conflict with the other packages") from None

    def offer(self, name: str, version: str, changes: Mapping[str, str]) -> Offer:
        others = {x: changes[x] for x in sorted(changes) if x != name}
        return Offer(name, version, self.hardware.id, " ".join(pins({name: version} | others)))


def refresh(inputs: Inputs, sources: Sources) -> None:
    """Write each table that is missing or out of date, at once, so that a killed run resumes."""
    catalog, checker = inputs.repository.catalog, Checker(ReleaseCache(sources))
    for release in catalog.releases():
        asked = questions.about(inputs, release)
        if asked.is_empty or offers.read(release, asked.digest, inputs.offers):
            continue
        say(f"Resolving the libraries for jax {release}")
        bases = [
            Base(x, catalog.outline(release, x.target), asked.locks[x.id], checker, sources)
            for x in hardware.choices(inputs.repository.envs)
            if x.id in asked.locks
        ]
        table = offers.Table(asked.digest, answer(asked, bases))
        files.write_text(offers.path_of(release, inputs.offers), sealed.dumps(table))


def answer(asked: Questions, bases: Sequence[Base]) -> tuple[Offer, ...]:
    """Return the offers. The first base is the CPU of linux-64."""
    swaps = [(name, version) for name, versions in asked.swaps.items() for version in versions]
    with ThreadPoolExecutor(_WORKERS) as pool:
        swapped = pool.map(lambda swap: [*_swapped(swap[0], swap[1], asked.ranges, bases)], swaps)
        added = pool.map(lambda name: [*_added(name, asked.guests[name], bases)], asked.guests)
        found, alone = ([offer for each in x for offer in each] for x in (swapped, added))
    known: list[Versions] = []
    for base in bases:
        found += _together([x for x in alone if x.hardware == base.hardware.id], base, known)
    alike: dict[Offer, list[str]] = {}
    for offer in found:
        alike.setdefault(replace(offer, hardware=""), []).append(offer.hardware)
    merged = (
        replace(offer, hardware=" ".join(ids)) if len(ids) < len(bases) else offer
        for offer, ids in alike.items()
    )
    return tuple(sorted(merged, key=lambda offer: (offer.name, Version(offer.version))))


def _swapped(
    name: str, version: str, ranges: Sequence[str], bases: Sequence[Base]
) -> Iterator[Offer]:
    """Yield the offers of another release of a locked library. Others move only if they must."""
    roots = [*_JAX, *map(name_in, ranges)]
    known: list[Versions] = [{name: version}]
    conflict: Obstacle | None = None

    def changes(base: Base) -> Versions:
        lacking = None
        for versions in known:
            try:
                return base.changes(roots, versions)
            except Obstacle as obstacle:
                lacking = obstacle if isinstance(obstacle, NoWheel) else lacking
        if final := lacking if lacking and lacking.name == name else conflict:
            raise final
        wanted = [f"{name}=={version}", *ranges, *pins({x: base.locked[x] for x in _JAX})]
        try:
            known.append(base.changes(roots, base.resolve(wanted, (), known[-1])))
        except Obstacle as obstacle:
            raise lacking or obstacle from None
        return known[-1]

    for base in bases:
        try:
            yield base.offer(name, version, changes(base))
        except Obstacle as obstacle:
            # What conflicts on the platform that has the most wheels conflicts on the others.
            conflict = obstacle if base is bases[0] else conflict
            yield Offer(name, version, base.hardware.id, obstacle=str(obstacle))


def _added(
    name: str, candidates: Mapping[str, Sequence[Guest]], bases: Sequence[Base]
) -> Iterator[Offer]:
    """Yield a guest's first release that installs on each hardware, or else its last obstacle.

    The packages that were tested with it keep their versions. A resolver would go back to any old
    release that claims to suit every platform.
    """
    filled: Versions = {}

    def changes(base: Base, guest: Guest) -> Versions:
        tested = base.beyond_lock(guest.brings)
        with contextlib.suppress(Unpinned):
            return base.changes([name], tested)
        with contextlib.suppress(Obstacle):
            return base.changes([name], base.beyond_lock(filled) | tested)
        wanted = [f"{name}=={guest.version}"]
        filled.update(found := base.resolve(wanted, pins({**base.locked, **tested}), filled))
        return base.changes([name], found)

    for base in bases:
        offer = None
        for guest in candidates.get(base.hardware.target, ()):
            try:
                offer = base.offer(name, guest.version, changes(base, guest))
            except Obstacle as obstacle:
                offer = Offer(name, guest.version, base.hardware.id, obstacle=str(obstacle))
            offer = replace(offer, tested_on=guest.line)
            if offer.pins:
                break
        if offer:
            yield offer


def _together(alone: Sequence[Offer], base: Base, known: list[Versions]) -> Iterator[Offer]:
    """Yield the guests' offers with their part of one set of versions that suits them all.

    Any choice of guests then installs. `known` has the sets that were found for other hardware.
    """
    own = {x.name: dict(pin.split("==") for pin in x.pins.split()) for x in alone if x.pins}
    every = sorted((pin for x in own.values() for pin in x.items()), key=lambda x: Version(x[1]))

    def joint(names: Sequence[str]) -> Versions:
        wanted = {name: own[name][name] for name in names}
        for versions in (dict(every), *reversed(known)):
            with contextlib.suppress(Obstacle):
                return base.changes(names, dict(every) | base.beyond_lock(versions) | wanted)
        found = base.changes(names, base.resolve(pins(wanted), pins(base.locked), dict(every)))
        known.append(found)
        return found

    names, versions = [*own], Versions()
    try:
        versions = joint(names)
    except Obstacle:
        names = []
        for name in own:
            with contextlib.suppress(Obstacle):
                versions = joint([*names, name])
                names.append(name)
    for offer in alone:
        if offer.name in names:
            part = base.offer(offer.name, offer.version, base.changes([offer.name], versions))
            yield offer if part.pins == offer.pins else replace(offer, shared=part.pins)
        else:
            yield replace(offer, is_apart=bool(offer.pins))
