"""Patches a dependency that has no release which works on the new line."""

from collections.abc import Iterator

from jaxlock.environment import Environment
from jaxlock.migrate.repair import Repair
from jaxlock.migrate.report import MigrationReport
from jaxlock.project.store.state import Project
from jaxlock.registry.sources import Sources
from jaxlock.trial.result import Run


class Patches:
    def __init__(self, report: MigrationReport, sources: Sources) -> None:
        self.report, self.sources = report, sources

    def repairs(
        self, package: str, new: Project, env: Environment, run: Run | None
    ) -> Iterator[Repair]:
        """Yield the patches that may make a locked package work. `env` has `new` installed.

        `run` failed in that package, or is None if the package is only known to fail.
        """
        return iter(())

    def onto(self, locked: Project) -> Project:
        """Return a new lock with the patches that are applied now."""
        return locked

    def conclude(self, new: Project) -> None:
        """Give each patched dependency its verdict, in place of the one that the report has."""
