"""A lock in a temporary environment, with all its extras and groups, on the CPU."""

import contextlib
import functools

from jaxlock.environment import Environment
from jaxlock.install import temporary
from jaxlock.project.store.state import Project
from jaxlock.registry.sources import Sources


class Installed(contextlib.ExitStack):
    """The environment is made when it is first needed, and removed on leaving the context."""

    def __init__(self, project: Project, sources: Sources) -> None:
        super().__init__()
        self.project, self.sources = project, sources
        self.record = project.record("cpu", project.state.sets)
        self.urls = project.state.urls(project.state.sets)

    @functools.cached_property
    def env(self) -> Environment:
        return self.enter_context(temporary.installed(self.record, self.urls, self.sources))

    def has_the_packages_of(self, other: "Installed") -> bool:
        return (self.record.platforms, self.urls) == (other.record.platforms, other.urls)
