"""Chooses the lines on which saved weights are loaded, and installs each of them once."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

from packaging.version import Version

from jaxlock import hardware
from jaxlock._util import files
from jaxlock._util.console import say
from jaxlock.any_release import ReleaseCatalog
from jaxlock.environment import Environment
from jaxlock.errors import UsageError
from jaxlock.migrate.weights.original import Original
from jaxlock.project.rank import exact_pin
from jaxlock.project.rank.ranking import caps, line_of
from jaxlock.project.requirements import read_requirements
from jaxlock.project.store import folder
from jaxlock.registry.sources import Sources
from jaxlock.requirement import from_command_line
from jaxlock.stacks import Stacks, dependencies, required
from jaxlock.stacks.dependencies import Dependencies
from jaxlock.trial.runner import Command

#: The name under which an environment has the converter.
CONVERTER = "_jaxlock_convert"


class Environments(contextlib.ExitStack):
    """The temporary environments of one repository, which last until it is closed."""

    def __init__(self, root: Path, sources: Sources) -> None:
        super().__init__()
        self.root, self._sources = root, sources
        self.catalog = ReleaseCatalog.using(sources)
        self.project = folder.open_project(root) if folder.is_ours(root) else None
        self._installed: dict[str, Environment] = {}
        self._dependencies = functools.cache(self._read_dependencies)

    def old_lines(self, original: Original, to: str) -> Iterator[str]:
        """Yield the lines before `to` that may load some weights, the likeliest first.

        A lock or a pin that has been migrated already says nothing, so the file itself decides.
        """
        stated = [self.project.state.terms.line] if self.project else []
        lines = sorted(self.catalog.lines(), key=lambda x: original.is_older_than(self.versions(x)))
        for line in dict.fromkeys([*stated, *self._pinned(), *lines]):
            if Version(line) < Version(to) and original.may_load_with(self.versions(line)):
                yield line

    def versions(self, line: str) -> dict[str, str]:
        if self.project and self.project.state.terms.line == line:
            return {**self.project.records["cpu"].first.versions}
        return {**self.catalog.outline(line).first.versions}

    def get(self, line: str, original: Original) -> Environment:
        """Return the project's lock if it is on this line, or else the line with what is needed."""
        is_locked = self.project and self.project.state.terms.line == line
        lacks_joblib = original.contents.is_joblib and "joblib" not in self.versions(line)
        more = ("joblib",) if lacks_joblib else ()
        if is_locked or original.needs_other_modules:
            wanted = self._dependencies(more)
        else:
            wanted = Dependencies(held=tuple(map(from_command_line, more)))
        stacks = Stacks(self.catalog, "cpu", wanted)
        stack = required(f"jax {line}", lambda: stacks.at_an_end(line))
        if stack.key not in self._installed:
            say(f"Installing jax {line}")
            installed = stack.installed(self._sources, hardware.detect())
            env = required(f"jax {line}", lambda: self.enter_context(installed))
            for source in Path(__file__).with_name("converter").glob("*.py"):
                files.write_bytes(env.site_packages / CONVERTER / source.name, source.read_bytes())
            self._installed[stack.key] = env
        return self._installed[stack.key]

    def _read_dependencies(self, more: tuple[str, ...]) -> Dependencies:
        return dependencies.read(Command(["python"], self.root, 0), more, (), self._sources)

    def _pinned(self) -> Iterator[str]:
        state = self.project.state if self.project else None
        try:
            stated = read_requirements(self.root, state, with_uses=False).survey.requirements
        except UsageError:  # the weights may lie in a folder that has no code
            return
        for pin in stated:
            if pin.name in ("jax", "jaxlib") and caps(pin):
                release = exact_pin.release_in(pin)
                is_shipped = release in self.catalog.releases()
                yield from filter(
                    None, [release if is_shipped else line_of(pin, self.catalog.lines())]
                )
