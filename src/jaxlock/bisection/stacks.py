"""The sets of packages that a search runs on: a release with the user's dependencies, or a mix."""

import contextlib
import datetime
import functools
import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from packaging.version import Version

from jaxlock import platforms
from jaxlock._util import cache, files, sealed
from jaxlock._util.console import short
from jaxlock.any_release import ReleaseCatalog
from jaxlock.bisection.dependencies import Dependencies
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.project.solve import conda, inputs, pythons, records, relaxation
from jaxlock.project.solve.draft import first_draft
from jaxlock.project.store.state import Choices, Terms
from jaxlock.recipe import digest_of
from jaxlock.record import PlatformLock, Record, importable, name_in, normalise
from jaxlock.registry.http import Unreachable
from jaxlock.registry.refusal import Refused
from jaxlock.registry.releases import System
from jaxlock.requirement import Requirement, is_lines_own, parse
from jaxlock.resolve.messages import Conflict, UvFailed
from jaxlock.resolve.resolver import Resolver, pins

#: In the cache. It has the stacks that were solved, and the journal of each unfinished search.
IN_CACHE = "bisect"


class Uninstallable(JaxlockError):
    """One stack cannot be had, which says nothing of the others."""


@contextlib.contextmanager
def cannot_be_had() -> Iterator[None]:
    """Raise Uninstallable for what is the fault of one stack. A dead network stops the search."""
    try:
        yield
    except JaxlockError as error:
        if isinstance(error, Unreachable | UvFailed) and not isinstance(error, Refused):
            raise
        why = error.cause if isinstance(error, Conflict) else str(error)
        raise Uninstallable(short(why, 300).rstrip("."), error.tip) from None


@dataclass(frozen=True)
class Stack:
    record: Record
    """For this platform alone."""
    addresses: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """On the user's requirements that had to give way."""

    @property
    def jax(self) -> str:
        return self.record.line

    @functools.cached_property
    def versions(self) -> dict[str, str]:
        return {"python": self.record.request.python, **inputs.libraries(self.record.first)}

    @functools.cached_property
    def key(self) -> str:
        """The same for two stacks that install the same."""
        return _hash(digest_of(self.record.first.packages), sorted(self.addresses.items()))


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:20]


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
            stack, wanted = Stack(record, state.urls(sets)), self._dependencies
            have = record.first.python_packages | dict.fromkeys(stack.addresses, "0")
            if not wanted.held and all(self._is_met(each, have) for each in wanted.own):
                return stack
        return self.of_release(jax)

    def _is_met(self, each: Requirement, have: Mapping[str, str]) -> bool:
        applies = each.role == "required" and each.applies(self._here, have.get("python", "3.11"))
        return not applies or each.name == "python" or each.name in have

    def of_release(self, jax: str) -> Stack:
        with cannot_be_had():
            targets = dict.fromkeys(["cpu", self._target])
            bases = [self._for_here(self._catalog.record(jax, x, self._here)) for x in targets]
            wanted = [*self._dependencies.own, *self._dependencies.held]
            if all(self._has(bases[0], each) for each in wanted):
                return Stack(bases[-1])
            key = [bases[-1].digest, wanted, self._dependencies.held]
            return self._cached(key, bases[0].request.cutoff, lambda: self._solved(bases))

    def _for_here(self, record: Record) -> Record:
        return replace(record, platforms={self._here: record.on(self._here)})

    def _has(self, base: Record, each: Requirement) -> bool:
        if each.name == "python":
            return pythons.suits(each, base.request.python)
        version = base.first.python_packages.get(each.package)
        return bool(version and each.allows(version)) and not (each.extras or each.address)

    def _solved(self, bases: list[Record]) -> Stack:
        own, held = self._dependencies.own, self._dependencies.held
        draft = first_draft(bases[0], own, Choices(), keep_failing_pins=True)
        draft = replace(draft, wanted=(*draft.wanted, *held))
        draft = relaxation.Solver(draft, self.index, Choices(), {}, {}).run(None)
        assert draft.resolution
        changed = [each for each in draft.wanted if each.note and each.role == "required"]
        for each in changed:
            if each.left_out or each.name in (x.name for x in held):
                raise Uninstallable(f"{each.text} cannot be had beside it. {each.note}")
        versions = draft.resolution.versions
        made, notes = records.everywhere(draft.terms, bases, versions, self.index, {})
        if self._target not in made:
            raise Uninstallable(" ".join(notes))
        noted = tuple(f"{each.text}: {each.note}" for each in changed)
        return Stack(made[self._target], draft.resolution.addresses, noted)

    def mixed(self, core: Stack, rest: Stack, pinned: Mapping[str, str]) -> Stack:
        """Return the JAX of `core` and these versions, and all else from `rest` if it solves."""
        with cannot_be_had():
            cutoff = self._cutoff(core, rest, pinned)
            key = [core.key, rest.key, sorted(pinned.items())]
            return self._cached(key, cutoff, lambda: self._mixed(core, rest, pinned, cutoff))

    def _cutoff(self, core: Stack, rest: Stack, pinned: Mapping[str, str]) -> str | None:
        """Return the first day by which all that is asked for had come out."""
        days = [each.record.request.cutoff for each in (core, rest)]
        for name, version in pinned.items():
            if version not in (core.versions.get(name), rest.versions.get(name)):
                days.append(str(self.index.all_releases(name)[version].day))
        return None if None in days else max(filter(None, days))

    def _mixed(
        self, core: Stack, rest: Stack, pinned: Mapping[str, str], cutoff: str | None
    ) -> Stack:
        # An old jaxlib is a conda package, and comes with its own Python.
        movable = not (core.record.request.from_conda or rest.record.request.from_conda)
        python = pinned.get("python") or rest.versions["python"]
        if movable and python != core.versions["python"]:
            with contextlib.suppress(Conflict):
                return self._on_python(rest, core, rest, pinned, cutoff)
        return self._on_python(core, core, rest, pinned, cutoff)

    def _on_python(
        self, base: Stack, core: Stack, rest: Stack, pinned: Mapping[str, str], cutoff: str | None
    ) -> Stack:
        """Solve a mix on the conda packages of `base`."""
        both, python = (core.record, rest.record), base.versions["python"]
        supplied = importable(base.record.first.conda) if base.record.request.from_conda else {}
        pinned = {name: version for name, version in pinned.items() if name != "python"}
        if fixed := [n for n, version in pinned.items() if supplied.get(n, version) != version]:
            raise Uninstallable(f"jax {core.jax} takes {fixed[0]} from conda-forge, at one version")
        pinned |= {x.name: x.version for x in core.record.first.wheels if is_lines_own(x.name)}
        built = tuple(dict.fromkeys(name for each in both for name in each.request.from_source))
        glibc = max((each.request.glibc or "2.17" for each in both), key=Version)
        request = replace(core.record.request, python=python, glibc=glibc, cutoff=cutoff)
        empty = {self._here: PlatformLock(base.record.first.conda, ())}
        record = replace(core.record, request=request, platforms=empty)
        system, sources = System.of(record, self._here, python), self.index.sources
        exact = (normalise(name_in(x)) for each in both for x in each.request.pypi if "==" in x)
        project = self._dependencies.project
        resolver = Resolver(
            system,
            sources,
            preferred={n: v for n, v in (core.versions | rest.versions).items() if n != "python"},
            excluded=[*supplied],
            from_source=[*built, *core.addresses],
            cutoff=datetime.date.fromisoformat(cutoff) if cutoff else None,
            undated={*pinned, *exact, *(project.state.terms.undated if project else ())},
            interpreter=conda.interpreter(record, system, sources) if built else None,
        )
        held = [x.requirement for x in self._dependencies.held if x.name not in pinned]
        at_urls = [f"{name} @ {address}" for name, address in core.addresses.items()]
        asked = [*map(_unbounded, request.pypi), *held, *at_urls, *pins(pinned)]
        resolution = resolver.resolve(asked)
        known = [x for each in both if each.request.python == python for x in each.first.wheels]
        terms = Terms(core.jax, python)
        lock = records.on_platform(terms, record, self._here, resolution, self.index, known)
        sourced = tuple(wheel.name for wheel in lock.wheels if wheel.is_source)
        request = replace(request, from_source=sourced)
        return Stack(replace(record, request=request, platforms={self._here: lock}), core.addresses)

    def _cached(self, key: object, cutoff: str | None, solve: Callable[[], Stack]) -> Stack:
        """With no cutoff, a solution holds for a day. One with a URL may hold a secret."""
        name = _hash(key, cutoff or datetime.date.today(), self.index.sources)
        path = cache.cache_dir() / IN_CACHE / f"stack-{name}.json"
        with contextlib.suppress(UsageError):
            return sealed.read(Stack, path)
        if not (stack := solve()).addresses:
            files.write_text(path, sealed.dumps(stack))
        return stack


def _unbounded(text: str) -> str:
    return replace(parse(text, ""), specifier="").requirement
