"""Chooses the releases to add beside a set of pins, and installs them into an environment."""

import datetime
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import api, environment, hardware, layer
from jaxlock._util import cache, files, shell
from jaxlock._util.console import say
from jaxlock._util.versions import release_of
from jaxlock.candidates.newest import Found, Search
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.catalog import Catalog
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.install import unlocked
from jaxlock.registry.releases import System
from jaxlock.registry.sources import Sources
from jaxlock.requirement import Requirement, from_command_line
from jaxlock.resolve import uv
from jaxlock.resolve.resolver import pins

#: In an environment, lists the packages that are being installed, so that a kill can be undone.
_ADDING = ".jaxlock-adding"


@dataclass(frozen=True)
class Added:
    jax: str
    found: list[Found]
    notes: list[str] = field(default_factory=list)
    saved: list[str] = field(default_factory=list)
    """The files of the repository that were edited."""

    @property
    def new(self) -> dict[str, str]:
        return {name: version for each in self.found for name, version in each.new.items()}


def choose_releases(requirements: Sequence[Requirement], search: Search) -> Added:
    """Choose a release for each requirement in turn. Those chosen earlier count as pins."""
    chosen = []
    for each in requirements:
        if (pinned := search.pins.get(each.package)) and not each.allows(pinned):
            asked = shell.quote(each.requirement)
            tip = f"In a project, move it with `jaxlock upgrade` or `jaxlock init --with {asked}`."
            raise JaxlockError(f"{each.name} is pinned at {pinned}, and `add` moves no pin", tip)
        if each.is_lines_own and (each.extras or not pinned):
            raise UsageError(f"{each.text} is part of a target", "Choose one with --target.")
        if pinned and not each.extras:
            chosen.append(Found(each.package, pinned, {}))
            continue
        say(f"Looking for the newest {each.name} that works with jax {search.pins['jax']}")
        chosen.append(search.newest(replace(each, specifier=f"=={pinned}") if pinned else each))
        search = replace(search, pins={**search.pins, **chosen[-1].new})
    jax = search.pins["jax"]
    return Added(jax, chosen, [] if jax in Catalog().lines() else api.load().not_knowing(jax))


def to_environment(
    env: Environment, packages: Sequence[str], sources: Sources, dry_run: bool = False
) -> Added:
    """Install the newest release of each package that works in an environment."""
    requirements = [from_command_line(text) for text in packages]
    if not dry_run and not os.access(env.site_packages, os.W_OK):
        raise UsageError(f"{env.prefix} is read-only", "Add to a folder of your own: --layer DIR.")
    with cache.folder_lock(env.prefix) as descriptor:
        if not dry_run:
            _undo(env, sources)
        added = _choose_for(env, requirements, sources)
        if dry_run or not added.new:
            return added
        files.write_text(env.prefix / _ADDING, "\n".join(added.new))
        try:
            command = ["pip", "install", "--no-deps", "--reinstall", f"--python={env.python}"]
            command += uv.build_options(sources)
            # uv inherits the lock, so the next run waits for a uv that outlives this one.
            inherited = [] if os.name == "nt" else [descriptor]
            command += pins(added.new)
            unlocked.install(
                env.site_packages,
                added.new,
                sources,
                lambda more: uv.run([*command, *more], sources, check=True, keep_open=inherited),
            )
            (env.prefix / _ADDING).unlink()
        finally:
            _undo(env, sources)
        return added


def to_layer(
    folder: Path,
    shared: Environment | None,
    packages: Sequence[str],
    sources: Sources,
    dry_run: bool = False,
) -> Added:
    """Add packages to a folder's layer. A new layer goes over `shared`, or the Python on PATH."""
    found = layer.find(folder, shared)
    if found or dry_run:
        return to_environment(found or shared or environment.inspect(), packages, sources, dry_run)
    with layer.making(folder, shared or environment.inspect()) as new:
        return to_environment(new, packages, sources)


def _choose_for(env: Environment, requirements: list[Requirement], sources: Sources) -> Added:
    unfinished = _unfinished(env)
    installed = {n: dist.version for n, dist in env.importable().items() if n not in unfinished}
    if "jax" not in installed:
        raise UsageError(f"{env.prefix} has no jax", "Make an environment with `jaxlock install`.")
    python = ".".join(env.python_version.split(".")[:2])
    system = System(python, env.platform, hardware.detect().glibc)
    jax = release_of(installed["jax"])
    later = [r.date for r in api.load().releases if release_of(r.version) > jax]
    # The cutoff is the last day on which this JAX was the newest.
    cutoff = datetime.date.fromisoformat(min(later)) - datetime.timedelta(days=1) if later else None
    with cache.scratch_dir() as beside:
        index = PackageIndex(sources)
        search = Search(lambda: env, system, installed, cutoff, index, beside, target=env.target())
        return choose_releases(requirements, search)


def _unfinished(env: Environment) -> list[str]:
    path = env.prefix / _ADDING
    return re.findall(r"(?m)^[a-z0-9][a-z0-9-]*$", files.read_text(path)) if path.exists() else []


def _undo(env: Environment, sources: Sources) -> None:
    """Uninstall what an `add` that failed or was killed has installed."""
    if names := _unfinished(env):
        uv.run(["pip", "uninstall", f"--python={env.python}", *names], sources)
        for name, dist in env.importable().items():
            if name in names:  # uv leaves a package whose list of files it had not written yet
                files.remove(dist.info)
        (env.prefix / _ADDING).unlink()
