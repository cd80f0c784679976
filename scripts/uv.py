"""uv with the default index, on top of an environment that exists already."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from jaxlock import process, uv
from jaxlock.errors import JaxlockError
from jaxlock.registry import refusal, sources
from jaxlock.registry.releases import System
from jaxlock.resolver import Conflict, Resolver, pins

__all__ = ["Conflict", "Solver", "pins", "run"]


def run(*arguments: str | Path, check: bool = True) -> process.Finished:
    finished = uv.run(["-q", *arguments], sources.public())
    if check and finished.status:
        refusal.raise_if_reported(finished.output, sources.public())
        raise JaxlockError(f"uv failed:\n{finished.tail()}")
    return finished


@dataclass(frozen=True)
class Solver:
    """For linux-64."""

    python: str
    glibc: str
    preferred: Mapping[str, str]

    def versions(self, requirements: Iterable[str], *options: str) -> dict[str, str]:
        system = System(self.python, "linux-64", self.glibc)
        resolver = Resolver(system, sources.public(), self.preferred)
        return resolver.resolve(requirements, *options).versions
