"""Stacks that no release has: the JAX of one stack, with other packages from another."""

import contextlib
import datetime
from collections.abc import Mapping
from dataclasses import replace

from packaging.version import Version

from jaxlock import platforms
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.project.solve import conda, records
from jaxlock.project.store.state import Terms
from jaxlock.record import PlatformLock, importable, name_in, normalise
from jaxlock.registry.releases import System
from jaxlock.requirement import is_lines_own, parse
from jaxlock.resolve import dates
from jaxlock.resolve.messages import Conflict
from jaxlock.resolve.resolver import Resolver, pins
from jaxlock.stacks import Stack, Uninstallable, as_uninstallable, cached, patched
from jaxlock.stacks.dependencies import Dependencies


class Mixer:
    def __init__(self, index: PackageIndex, dependencies: Dependencies) -> None:
        self.index, self._dependencies, self._here = index, dependencies, platforms.current()

    def mixed(self, core: Stack, rest: Stack, pinned: Mapping[str, str]) -> Stack:
        """Return the JAX of `core` and these versions, and all else from `rest` if it solves."""
        with as_uninstallable():
            cutoff = self._cutoff(core, rest, pinned)
            held, sources = self._dependencies.held, self.index.sources
            key = [core.key, rest.key, sorted(pinned.items()), held, sources]
            stack = cached(key, cutoff, lambda: self._mixed(core, rest, pinned, cutoff))
            return patched(stack, self._dependencies, sources)

    def _cutoff(self, core: Stack, rest: Stack, pinned: Mapping[str, str]) -> str | None:
        """Return the first day by which all that is asked for had come out."""
        days = [each.record.request.cutoff for each in (core, rest)]
        for name, version in pinned.items():
            if version not in (core.versions.get(name), rest.versions.get(name)):
                days.append(str(self.index.all_releases(name)[version].earliest or ""))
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
        system, sources = System.oldest(record, self._here, python), self.index.sources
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
            index=self.index,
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
        had = {*core.versions.items(), *rest.versions.items(), *pinned.items()}
        notes = dates.notes(dict(sorted(resolution.versions.items() - had)), cutoff, self.index)
        mixed = replace(record, request=request, platforms={self._here: lock})
        return Stack(mixed, core.addresses, tuple(notes))


def _unbounded(text: str) -> str:
    return replace(parse(text, ""), specifier="").requirement
