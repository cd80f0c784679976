"""A line's environment in which one package at a time is swapped for another release."""

import contextlib
import datetime
import fnmatch
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from jaxlock import environment, hardware, platforms
from jaxlock._util.cache import scratch_dir
from jaxlock.candidates.package_index import obstacle_in
from jaxlock.compatibility import Failure
from jaxlock.install import install, pytest_set
from jaxlock.install.origin import Origin
from jaxlock.isolation import without_network
from jaxlock.record import Record, name_in, normalise
from jaxlock.registry import releases, sources
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.releases import System
from jaxlock.resolve.messages import Conflict
from jaxlock.resolve.resolver import Resolver, pins
from jaxlock.smoke import runner, stage
from jaxlock.smoke.report import portable_line
from scripts.pipeline import result_cache, uv
from scripts.pipeline.repository import Repository

#: What makes a line that line. These never move.
FIXED = ("jax", "jaxlib", "jax-*-plugin", "jax-*-pjrt")


def is_fixed(name: str) -> bool:
    return any(fnmatch.fnmatch(name, pattern) for pattern in FIXED)


@dataclass(frozen=True)
class Selection:
    path: str
    """A folder or a test of the suite."""
    words: str | None = None
    """As pytest -k takes them."""


@dataclass(frozen=True)
class Verdict:
    failure: Failure | None = None
    log: str = ""


@dataclass(frozen=True)
class Candidate:
    version: str
    day: datetime.date
    declared: bool
    """Whether its metadata and JAX's allow the pair."""


class Workbench:
    def __init__(self, record: Record, repository: Repository, prefix: Path) -> None:
        self.record, self._repository, self._prefix = record, repository, prefix
        self._lock = record.on(platforms.current())
        self._public = sources.public()
        self.locked = self._lock.versions
        self.limits: list[str] = []
        """Requirements on the packages that a trial has to move."""
        self._changes: dict[str, str] | None = None
        self._needs = [r for w in self._lock.wheels if is_fixed(w.name) for r in w.requires]
        self._needs += map(name_in, record.request.from_conda)

    def candidates(self, package: str) -> list[Candidate]:
        """The releases that this Python can install, oldest first."""
        python, here = self.record.request.python, platforms.current()
        jax = {name: self.locked[name] for name in ("jax", "jaxlib")}
        demands = [r for r in map(Requirement, self._needs) if r.name == package]

        def examine(release: releases.Release) -> Candidate | None:
            if not (wheel := release.wheel(python, here)):
                return None
            declared = all(r.specifier.contains(release.version) for r in demands)
            if wheel.filename.endswith("-none-any.whl"):
                found = releases.metadata(wheel, self._public)
                if self.locked["python"] not in SpecifierSet(found.get("Requires-Python", "")):
                    return None
                declared &= not obstacle_in(found, System(python, here), jax)
            return Candidate(release.version, release.day, declared)

        every = [*releases.of(package, self._public).values()]
        return [found for found in in_parallel(examine, every) if found]

    def trial(self, package: str, release: Candidate, tests: Sequence[Selection]) -> Failure | None:
        """Whatever it and JAX declare of each other, does this release pass?"""
        try:
            changes = self._resolve(package, release)
        except Conflict as conflict:
            return Failure("install", portable_line(str(conflict)))
        return next(filter(None, (self.run(each, changes).failure for each in tests)), None)

    def run(self, tests: Selection, changes: Mapping[str, str]) -> Verdict:
        """Remembered by the exact set of versions."""
        key = [sorted({**self.locked, **changes}.items()), tests.path, tests.words]
        text = f"{json.dumps(key)} {self._repository.suite}"
        return result_cache.remembered(
            Verdict, "trials", text, lambda: self.run_now(tests, changes)
        )

    def environment(self, changes: Mapping[str, str]) -> environment.Environment:
        """The line with exactly these changes."""
        if self._changes is None:
            install(self._prefix, self.record, Origin(self._public))
            self._changes, self._env = {}, environment.inspect(self._prefix)
        now, wanted = {**self.locked, **self._changes}, {**self.locked, **changes}
        into = ("--python", self._env.python)
        if surplus := now.keys() - wanted.keys():
            uv.run("pip", "uninstall", *into, *surplus)
        if moved := dict(wanted.items() - now.items()):
            uv.run("pip", "install", *into, "--no-deps", "--no-build", *pins(moved))
        self._changes = dict(changes)
        return self._env

    def _resolve(self, package: str, release: Candidate) -> dict[str, str]:
        """What else must move. A package that the line lacks is of the release's own day."""
        request = self.record.request
        needs = (*self._needs, *self.limits)
        wanted = [r for r in needs if name_in(r) != package and not is_fixed(name_in(r))]
        locked = self._lock.python_packages
        exact = {normalise(name_in(r)) for r in request.pypi if "==" in r}
        resolver = Resolver(
            System.of(self.record, platforms.current(), request.python),
            self._public,
            preferred=locked,
            excluded=[*filter(is_fixed, locked)],
            cutoff=max(release.day, datetime.date.fromisoformat(request.cutoff or "9000-01-01")),
            undated={package, *exact, *(locked.keys() - {w.name for w in self._lock.wheels})},
        )
        found = resolver.resolve([f"{package}=={release.version}", *wanted]).versions
        return {name: v for name, v in found.items() if self.locked.get(name) != v}

    def run_now(self, tests: Selection, changes: Mapping[str, str]) -> Verdict:
        env = self.environment(changes)
        pytest = pytest_set.cached(self._repository.catalog.tool("pytest"), Origin(self._public))
        options = runner.Options(only=tests.words, timeout=300)
        start = runner.launch(env, pytest, options, "cpu", hardware.Machine(env.platform))
        # Bytecode outlasts the trial, and most of the next one's modules are the same.
        variables = {k: v for k, v in start.variables.items() if k != "PYTHONDONTWRITEBYTECODE"}
        # Most of a trial is LLVM, whose optimiser has no bearing on whether a library works.
        if tests.path.startswith("libraries"):
            variables["XLA_FLAGS"] = "--xla_backend_optimization_level=0"
        command = (*without_network(), *start.command, "-x")
        ran = stage.run(tests.path, replace(start, command=command, variables=variables))
        if failed := next((result for result in ran.results if result.outcome == "failed"), None):
            return Verdict(Failure(failed.test, failed.error), ran.log[-20_000:])
        if not any(result.outcome == "passed" for result in ran.results):
            return Verdict(Failure(tests.path, "no test ran"))
        return Verdict()


@contextlib.contextmanager
def opened(record: Record, repository: Repository) -> Iterator[Workbench]:
    """Nothing is installed until a trial is not remembered."""
    with scratch_dir() as folder:
        yield Workbench(record, repository, folder / "env")
