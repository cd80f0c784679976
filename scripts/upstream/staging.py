"""Installs a line, and puts beside it a suite's test dependencies and source tests."""

import datetime
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jaxlock import environment, platforms
from jaxlock._util import files
from jaxlock._util.console import say
from jaxlock.install import install, pytest_set
from jaxlock.install.origin import Origin
from jaxlock.record import Record
from jaxlock.registry import releases, sources, store
from jaxlock.registry.fetch import fetch
from jaxlock.registry.releases import System
from jaxlock.resolve.resolver import Resolver, pins
from scripts.pipeline import uv
from scripts.pipeline.repository import Repository
from scripts.upstream.suites import Suite


@dataclass(frozen=True)
class Stage:
    """A suite that is ready to run."""

    python: Path
    side_folder: Path
    """Has the test dependencies. It comes last on the path, so it hides nothing of the line."""
    added: dict[str, str]
    files: dict[str, Path]
    """Each test file, with the folder that its name starts from."""
    lacks_source: bool = False


class Stages:
    """Makes stages in a temporary folder. The suites of a line share its environment."""

    def __init__(self, repository: Repository, folder: Path) -> None:
        self._repository, self._folder = repository, folder
        self._public = sources.public()
        self._environments: dict[str, environment.Environment] = {}

    def make(self, line: str, library: str, suite: Suite, preferred: Mapping[str, str]) -> Stage:
        """Return a suite's stage. `preferred` has the test dependencies of an earlier run."""
        record = self._repository.catalog.record(line, "cpu")
        env, own = self._environment(record), self._folder / line / library
        added = self._resolve(record, suite, preferred)
        if added:
            into = f"--python={env.python}", f"--target={own / 'side'}"
            uv.run("pip", "install", *into, "--no-deps", "--no-build", *pins(added))
        found = _matching(env.site_packages, suite.in_wheel)
        lacks_source = False
        if suite.in_source:
            archive = self._source_release(library, record.first.versions[library])
            lacks_source = archive is None
            if archive:
                _unpack_tests(archive, suite.in_source, own / "source")
                found |= _matching(own / "source", suite.in_source)
        return Stage(env.python, own / "side", added, found, lacks_source)

    def _environment(self, record: Record) -> environment.Environment:
        if record.line not in self._environments:
            say(f"Installing {record.title}")
            prefix, origin = self._folder / record.line / "env", Origin(self._public)
            install(prefix, record, origin)
            env = environment.inspect(prefix)
            # On PYTHONPATH, pytest's dependencies would hide the line's own releases of them.
            pytest = pytest_set.cached(self._repository.catalog.tool("pytest"), origin)
            files.write_text(env.site_packages / "pytest.pth", f"{pytest}\n")
            self._environments[record.line] = env
        return self._environments[record.line]

    def _resolve(
        self, record: Record, suite: Suite, preferred: Mapping[str, str]
    ) -> dict[str, str]:
        """Return the packages that the suite needs and the line lacks, as of the line's cutoff."""
        if not suite.needs:
            return {}
        here, request = platforms.current(), record.request
        locked = record.on(here).python_packages
        resolver = Resolver(
            System(request.python, here),
            self._public,
            preferred=preferred,
            constraints=pins(locked),
            cutoff=datetime.date.fromisoformat(request.cutoff) if request.cutoff else None,
            undated=locked,
        )
        found = resolver.resolve(suite.needs).versions
        return {name: version for name, version in found.items() if name not in locked}

    def _source_release(self, library: str, version: str) -> Path | None:
        """Download it and check its hash. Return None if that version has none."""
        release = releases.look_up(library, self._public, every=True).get(version)
        if not release or not release.source:
            return None
        source = releases.locked(library, version, release.source, self._public)
        fetch([source], self._public, label=None)
        return store.path(source)


def _matching(folder: Path, patterns: tuple[str, ...]) -> dict[str, Path]:
    found = (path for pattern in patterns for path in folder.glob(pattern))
    return {path.relative_to(folder).as_posix(): folder for path in sorted(found)}


def _unpack_tests(archive: Path, patterns: tuple[str, ...], folder: Path) -> None:
    """Unpack only the top folders that the patterns name, so the installed library is tested."""
    wanted = {pattern.partition("/")[0] for pattern in patterns}
    with tarfile.open(archive) as source:
        for member in source:
            name = member.name.partition("/")[2]
            if member.isfile() and name.partition("/")[0] in wanted:
                source.extract(member.replace(name=name), folder, filter="data")
