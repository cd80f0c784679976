"""Installs the packages that a project takes from git or another URL, and so have no hash."""

from collections.abc import Collection, Mapping
from pathlib import Path

from jaxlock._util import process
from jaxlock.environment import inspect, python_in
from jaxlock.errors import JaxlockError
from jaxlock.errors.credentials.shapes import STARS
from jaxlock.install import preflight, unlocked, url_notes
from jaxlock.registry.sources import Sources
from jaxlock.resolve import uv


def uninstall_urls(prefix: Path, names: Collection[str], sources: Sources) -> None:
    if names:
        uv.run(["pip", "uninstall", "--python", python_in(prefix), *names], sources, check=True)


def install_urls(
    prefix: Path, addresses: Mapping[str, str], sources: Sources, cutoff: str | None = None
) -> None:
    """Install packages without dependencies. A failed build is retried with older tools."""
    if not (addresses := url_notes.not_yet_installed(prefix, addresses)):
        return
    built = (name for name, url in addresses.items() if ".whl" not in url)
    preflight.require_builds_allowed(built, sources, "the project")
    command = ["pip", "install", "--no-deps", "--python", str(python_in(prefix))]
    command += (f"{name} @ {url}" for name, url in addresses.items())

    def run_uv(options: list[str]) -> process.Finished:
        return uv.build(lambda era: uv.run([*command, *options, *era], sources), cutoff)

    finished = unlocked.install(inspect(prefix).site_packages, addresses, sources, run_uv)
    if finished.status:
        tip = "Check that this machine can reach that URL. A login goes in ~/.netrc."
        if any(STARS in url for url in addresses.values()):
            tip = "The lock omits that URL's token, so keep the file that declares the full URL."
        raise JaxlockError(f"cannot install {', '.join(addresses)}:\n{finished.tail(8)}", tip)
    url_notes.hide_secrets(prefix, addresses)
