"""The sets of packages that `bisect` and `compare` run on: a release with a user's dependencies."""

import contextlib
import datetime
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

from jaxlock import platforms
from jaxlock._util import cache, places, sealed
from jaxlock._util.console import short
from jaxlock.any_release import ReleaseCatalog
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.catalog.recipe import digest_of
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError
from jaxlock.hardware import Machine
from jaxlock.install import preflight, temporary
from jaxlock.project.lock import lock_as_declared
from jaxlock.project.solve import inputs, patching, pythons
from jaxlock.record import Record
from jaxlock.registry.http import Unreachable
from jaxlock.registry.refusal import Refused
from jaxlock.registry.releases import System
from jaxlock.registry.sources import Sources
from jaxlock.requirement import Requirement
from jaxlock.resolve import dates
from jaxlock.resolve.messages import Conflict, UvFailed
from jaxlock.stacks.dependencies import Dependencies

T = TypeVar("T")


class Uninstallable(JaxlockError):
    """One stack cannot be installed, which does not stop a search."""


@contextlib.contextmanager
def as_uninstallable() -> Iterator[None]:
    """Turn an error of one stack into Uninstallable. A network failure is raised as it is."""
    try:
        yield
    except JaxlockError as error:
        if isinstance(error, Unreachable | UvFailed) and not isinstance(error, Refused):
            raise
        why = error.cause if isinstance(error, Conflict) else str(error)
        raise Uninstallable(short(why, 300).rstrip("."), error.tip) from None


def required(title: str, step: Callable[[], T]) -> T:
    """Run a step that needs a stack which the user named, and for which no other can stand in."""
    try:
        return step()
    except Uninstallable as error:
        tip = error.tip or "Give a nearby release in its place."
        raise JaxlockError(f"{title} cannot be installed: {error}", tip) from None


@dataclass(frozen=True)
class Stack:
    record: Record
    """For this platform alone."""
    addresses: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """A note on each requirement of the user's that had to be relaxed, and on missing dates."""
    is_projects_lock: bool = False

    @property
    def jax(self) -> str:
        return self.record.line

    @functools.cached_property
    def versions(self) -> dict[str, str]:
        """Those of the index, also for a release that the project patches."""
        lock = self.record.first
        unpatched = replace(lock, wheels=tuple(wheel.original for wheel in lock.wheels))
        return {"python": self.record.request.python, **inputs.libraries(unpatched)}

    @property
    def system(self) -> System:
        """The oldest system that it supports, whose wheels it takes."""
        return System.oldest(self.record, platforms.current(), self.versions["python"])

    @functools.cached_property
    def key(self) -> str:
        """The same for two stacks that install the same."""
        return cache.name_for(digest_of(self.record.first.packages), sorted(self.addresses.items()))

    @contextlib.contextmanager
    def installed(self, sources: Sources, machine: Machine) -> Iterator[Environment]:
        """Yield a temporary environment. Raises Uninstallable if the stack is at fault."""
        with contextlib.ExitStack() as held:
            with as_uninstallable():
                preflight.require_system(self.record, machine)
                env = held.enter_context(temporary.installed(self.record, self.addresses, sources))
            yield env


class Stacks:
    def __init__(self, catalog: ReleaseCatalog, target: str, dependencies: Dependencies) -> None:
        self._catalog, self._target, self._dependencies = catalog, target, dependencies
        self.index, self._here = PackageIndex(catalog.sources()), platforms.current()

    def at_an_end(self, jax: str) -> Stack:
        """Return the project's own lock if it is of this release: that is what the user ran."""
        project, sets = self._dependencies.project, self._dependencies.sets
        if project and project.state.terms.line == jax and self._target in project.records:
            state = project.state
            record = self._for_here(project.record(self._target, {*sets} & {*state.sets}))
            stack, wanted = (
                Stack(record, state.urls(sets), is_projects_lock=True),
                self._dependencies,
            )
            needed = (x for x in wanted.own if x.role == "required")
            names = {x.name for x in needed if x.applies(self._here, state.terms.python)}
            if not wanted.held and names <= {*record.first.versions, *stack.addresses}:
                return stack
        return self.for_release(jax)

    def for_release(self, jax: str) -> Stack:
        with as_uninstallable():
            self._catalog.find_or_draft(jax)
            targets = dict.fromkeys(["cpu", self._target])
            bases = [self._for_here(self._catalog.record(jax, x, self._here)) for x in targets]
            wanted = [*self._dependencies.own, *self._dependencies.held]
            if all(self._has(bases[0], each) for each in wanted):
                return Stack(bases[-1])
            key = [bases[-1].digest, wanted, self._dependencies.held, self.index.sources]
            stack = cached(key, bases[0].request.cutoff, lambda: self._solved(bases))
            return patched(stack, self._dependencies, self.index.sources)

    def _for_here(self, record: Record) -> Record:
        return replace(record, platforms={self._here: record.on(self._here)})

    def _has(self, base: Record, each: Requirement) -> bool:
        if each.name == "python":
            return pythons.suits(each, base.request.python)
        version = base.first.python_packages.get(each.package)
        return bool(version and each.allows(version)) and not (each.extras or each.address)

    def _solved(self, bases: list[Record]) -> Stack:
        own, held = self._dependencies.own, self._dependencies.held
        record, settlement = lock_as_declared(own, held, bases, self.index)
        assert settlement.resolution
        changed = []
        for asked, each in zip((*own, *held), settlement.wanted, strict=True):
            if each.role == "required" and (each.left_out or each.requirement != asked.requirement):
                if each.left_out or asked in held:
                    tip = "" if asked in held else "`jaxlock init` locks a project without it."
                    raise Uninstallable(
                        f"{each.text} cannot be installed with it. {each.note}", tip
                    )
                changed.append(each)
        noted = [f"{each.text}: {each.note}" for each in changed]
        new = dict(sorted(settlement.versions.items() - bases[0].first.versions.items()))
        noted += dates.notes(new, settlement.terms.cutoff, self.index)
        return Stack(record, settlement.resolution.addresses, tuple(noted))


def patched(stack: Stack, dependencies: Dependencies, sources: Sources) -> Stack:
    """Return a stack with the project's patches, and a note on each that is for other versions."""
    patches = dependencies.project.patches if dependencies.project else ()
    record = patching.applied(stack.record, patches, sources)
    plain = {wheel.name for wheel in record.first.wheels if not wheel.patched_from}
    notes = (
        f"{x.name} is not patched here, since the patch is for {x.version} on jax {x.line}."
        for x in patches
        if x.name in plain
    )
    return replace(stack, record=record, notes=(*stack.notes, *notes))


def cached(key: object, cutoff: str | None, solve: Callable[[], Stack]) -> Stack:
    """Return a stack from the cache, or solve it. With no cutoff, a solution is kept for a day.

    A stack with a URL is not cached, since the URL may have a secret.
    """
    name = cache.name_for(key, cutoff or datetime.date.today())
    path = cache.cache_dir() / places.CACHED_BISECTIONS / f"stack-{name}.json"
    return sealed.remembered(Stack, path, solve, keep=lambda stack: not stack.addresses)
