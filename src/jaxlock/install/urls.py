"""Installs the packages that a project takes from git or another URL, and so have no hash."""

from collections.abc import Mapping
from pathlib import Path

from jaxlock.environment import python_in
from jaxlock.errors import JaxlockError
from jaxlock.registry.sources import Sources
from jaxlock.resolve import uv


def install_urls(
    prefix: Path, addresses: Mapping[str, str], sources: Sources, cutoff: str | None = None
) -> None:
    """Their dependencies are in the record. If a build fails, it gets the tools of the cutoff."""
    if not addresses:
        return
    command = ["pip", "install", "--no-deps", "--python", str(python_in(prefix))]
    command += (f"{name} @ {url}" for name, url in addresses.items())
    finished = uv.run(command, sources)
    if finished.status and cutoff:
        finished = uv.run([*command, *uv.era_options(cutoff)], sources)
    if finished.status:
        tip = "Check that this machine can reach that URL. A login goes in ~/.netrc."
        raise JaxlockError(f"cannot install {', '.join(addresses)}:\n{finished.tail(8)}", tip)
