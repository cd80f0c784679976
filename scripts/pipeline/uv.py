"""uv with the default index, on top of an environment that exists already."""

from collections.abc import Mapping
from pathlib import Path

from jaxlock._util import process
from jaxlock.errors import JaxlockError
from jaxlock.registry import sources
from jaxlock.registry.releases import System
from jaxlock.resolve import messages, uv
from jaxlock.resolve.resolver import Resolver


def run(*arguments: str | Path, check: bool = True) -> process.Finished:
    finished = uv.run(["-q", *arguments], sources.public())
    if check and finished.status:
        messages.raise_if_refused(finished.output, sources.public())
        raise JaxlockError(f"uv failed:\n{finished.tail()}")
    return finished


def linux_resolver(python: str, glibc: str, preferred: Mapping[str, str]) -> Resolver:
    return Resolver(System(python, "linux-64", glibc), sources.public(), preferred)
