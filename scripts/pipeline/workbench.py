"""A line's environment in which packages are swapped for other releases."""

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
from jaxlock._util import sealed
from jaxlock._util.cache import scratch_dir
from jaxlock.candidates.package_index import obstacle_in
from jaxlock.compatibility import Failure
from jaxlock.environment.isolation import without_network
from jaxlock.faults import ledger
from jaxlock.install import install, pytest_set
from jaxlock.install.origin import Origin
from jaxlock.record import Record, name_in, normalise
from jaxlock.registry import releases, sources
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.releases import System
from jaxlock.resolve.messages import Conflict
from jaxlock.resolve.resolver import Resolver, pins
from jaxlock.smoke import known_faults, runner, stage, suite
from jaxlock.smoke.result import portable_line
from scripts.pipeline import result_cache, uv
from scripts.pipeline.repository import Repository

#: What makes a line that line. These never move.
FIXED = ("jax", "jaxlib", "jax-*-plugin", "jax-*-pjrt")
_NO_TEST = "no test ran"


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
        line = repository.envs.lines.get(record.line)
        self._defects = line.defects_on(record.target) if line else {}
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

        every = [*releases.look_up(package, self._public).values()]
        return [found for found in in_parallel(examine, every) if found]

    def trial(self, package: str, release: Candidate, tests: Sequence[Selection]) -> Failure | None:
        """Whatever it and JAX declare of each other, does this release pass?"""
        return self.trial_together({package: release}, tests)

    def trial_together(
        self, chosen: Mapping[str, Candidate], tests: Sequence[Selection]
    ) -> Failure | None:
        """Return the first failure with all of these releases in one environment."""
        try:
            changes = self.resolve(chosen)
        except Conflict as conflict:
            return Failure("install", portable_line(str(conflict)))
        return next(filter(None, (self.run(each, changes).failure for each in tests)), None)

    def run_suite(self, changes: Mapping[str, str]) -> Failure | None:
        """Return the first failure of any stage that runs on a CPU, other than a known one."""
        stages = (name for name in suite.STAGES if name not in suite.FOR_ACCELERATORS.values())
        # A swapped library most often fails among the libraries, and then the rest need not run.
        for name in sorted(stages, key=lambda name: name != "libraries"):
            failure = self.run(Selection(name), changes).failure
            if failure and failure.error != _NO_TEST:
                return failure
        return None

    def run(self, tests: Selection, changes: Mapping[str, str]) -> Verdict:
        """Remembered by the exact set of versions."""
        key: list[object] = [sorted({**self.locked, **changes}.items()), tests.path, tests.words]
        key += sorted(self._expected(tests).items())
        if tests.path.startswith(suite.RESUMED):  # the ledger says which failures are known
            key.append(sealed.digest(ledger.shipped().measurements))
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
        moved = dict(wanted.items() - now.items())
        if surplus := now.keys() - wanted.keys():
            # Removing a package deletes the files that it shares, as orbax does orbax-checkpoint's.
            paths = {name: {*dist.files()} for name, dist in self._env.importable().items()}
            deleted = {path for name in surplus for path in paths.get(name, ())}
            moved |= {name: v for name, v in wanted.items() if deleted & paths.get(name, set())}
            uv.run("pip", "uninstall", *into, *surplus)
        if moved:
            uv.run("pip", "install", *into, "--reinstall", "--no-deps", "--no-build", *pins(moved))
        self._changes = dict(changes)
        return self._env

    def resolve(self, chosen: Mapping[str, Candidate]) -> dict[str, str]:
        """Return these releases and what else must move for them, or raise Conflict.

        What they declare of each other is ignored. A package that the line lacks is of the day of
        the newest of them.
        """
        request = self.record.request
        needs = (*self._needs, *self.limits)
        wanted = [r for r in needs if name_in(r) not in chosen and not is_fixed(name_in(r))]
        locked = self._lock.python_packages
        exact = {normalise(name_in(r)) for r in request.pypi if "==" in r}
        cutoff = datetime.date.fromisoformat(request.cutoff or "9000-01-01")
        asked = pins({package: release.version for package, release in chosen.items()})
        resolver = Resolver(
            System.oldest(self.record, platforms.current(), request.python),
            self._public,
            preferred=locked,
            overrides=asked if len(chosen) > 1 else (),
            excluded=[*filter(is_fixed, locked)],
            cutoff=max(cutoff, *(release.day for release in chosen.values())),
            undated={*chosen, *exact, *(locked.keys() - {w.name for w in self._lock.wheels})},
        )
        found = resolver.resolve([*asked, *wanted]).versions
        return {name: v for name, v in found.items() if self.locked.get(name) != v}

    def _expected(self, tests: Selection) -> dict[str, str]:
        """Return the line's defects in a whole stage. A test that is named is judged as it is."""
        return {t: error for t, error in self._defects.items() if t.startswith(f"{tests.path}/")}

    def run_now(self, tests: Selection, changes: Mapping[str, str]) -> Verdict:
        env = self.environment(changes)
        pytest = pytest_set.cached(self._repository.catalog.tool("pytest"), Origin(self._public))
        options = runner.Options(only=tests.words, timeout=600)
        start = runner.launch(env, pytest, options, "cpu", hardware.Machine(env.platform))
        # Bytecode outlasts the trial, and most of the next one's modules are the same.
        variables = {k: v for k, v in start.variables.items() if k != "PYTHONDONTWRITEBYTECODE"}
        # Most of a trial is LLVM, whose optimiser has no bearing on whether a library works.
        if tests.path.startswith("libraries"):
            variables["XLA_FLAGS"] = "--xla_backend_optimization_level=0"
        known, defects = known_faults.Expectations(env, ()), self._expected(tests)
        variables[known_faults.VARIABLE] = json.dumps(known.plan(options.timeout / 3))
        # Where a failure may be a known one, the tests after it must still run.
        stops = not defects and tests.path not in suite.RESUMED
        command = (*without_network(), *start.command, *(["-x"] if stops else []))
        ran = stage.run(tests.path, replace(start, command=command, variables=variables))
        failures = (r for r in map(known.judged, ran.results) if r.outcome == "failed")
        if failed := next((r for r in failures if defects.get(r.test) != r.error), None):
            return Verdict(Failure(failed.test, failed.error), ran.log[-20_000:])
        if not any(result.outcome == "passed" for result in ran.results):
            return Verdict(Failure(tests.path, _NO_TEST))
        return Verdict()


@contextlib.contextmanager
def opened(record: Record, repository: Repository) -> Iterator[Workbench]:
    """Nothing is installed until a trial is not remembered."""
    with scratch_dir() as folder:
        yield Workbench(record, repository, folder / "env")
