"""The environment that `jaxlock run` keeps for a project, in .jaxlock or else in the cache."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxlock import cpu_fallback, hardware, platforms
from jaxlock._util import cache, locks, places, usage
from jaxlock.any_release import ReleaseCatalog
from jaxlock.catalog import TARGETS
from jaxlock.environment import INSTALLING
from jaxlock.faults import holds
from jaxlock.install import carry_over, folder, generations, placement
from jaxlock.project.store import owner
from jaxlock.project.store.state import Project
from jaxlock.provision import installation, selection
from jaxlock.provision.installation import Flags
from jaxlock.record import Record
from jaxlock.registry.sources import Sources
from jaxlock.run import own_package
from jaxlock.run.request import is_writable


class Installed(NamedTuple):
    prefix: Path
    record: Record
    changed: list[str]
    """The packages that were put in."""
    problem: str | None = None
    """Why the project's own package is not installed."""


def own_link(prefix: Path, root: Path) -> Path | None:
    """Return the stable path of the environment that `run` keeps, if `prefix` is or leads to it."""
    for path in (prefix, prefix.resolve()):
        link = generations.link_for(path)
        is_target = link.name.partition("+")[0] in TARGETS
        if is_target and link.parent.resolve() == (root / places.PROJECT_ENVIRONMENTS).resolve():
            return root / places.PROJECT_ENVIRONMENTS / link.name
    return None


def link_in(place: Path, target: str, sets: Sequence[str]) -> Path:
    """Return the path of an environment. There is one per target and set of extras and groups."""
    name = "+".join([target, *(each.replace(":", "-") for each in sets)])
    return place / places.PROJECT_ENVIRONMENTS / name


def hold(
    root: Path,
    project: Project,
    target: str | None,
    sets: Sequence[str],
    sources: Sources,
    with_own_package: bool,
) -> Installed:
    """Return an environment that matches the lock, marked as in use until this process ends."""
    machine = hardware.detect()
    choice = selection.target_of_project(project, target, None, machine)
    # An unknown target raises here, before it becomes part of a path.
    cpu_fallback.refuse_to_run(machine, project.record(choice[0], sets))
    link = link_in(root, choice[0], sets)
    current = generations.newest(link)
    if not is_writable(str(root)) or (current and not os.access(current, os.W_OK)):
        record = current and _hold_if_it_fits(current, root, project, choice[0], sets, sources)
        if current and record:
            return Installed(current, record, [])
        name = f"project-{cache.name_for(str(root.resolve()))}"
        place = cache.cache_dir() / places.CACHED_ENVIRONMENTS / name
        link = link_in(place, choice[0], sets)
    with claimed(link):
        installed = install(
            link, root, project, choice, sets, sources, Flags(quick=True), with_own_package
        )
        usage.hold(str(installed.prefix))
    if selection.asks_for_cpu(target, project):
        cpu_fallback.remember_request(installed.prefix)
    return installed


@contextlib.contextmanager
def claimed(link: Path) -> Iterator[None]:
    """Take turns with other runs. The lock is in the project, which every node can see."""
    with locks.file_lock(link.parent / places.GENERATIONS / f".{link.name}.lock", str(link)):
        folder.hide_from_git(link.parent)
        yield


def install(
    link: Path,
    root: Path,
    project: Project,
    choice: tuple[str, str],
    sets: Sequence[str],
    sources: Sources,
    flags: Flags,
    with_own_package: bool = True,
) -> Installed:
    """Bring the environment at a claimed link to the lock."""

    def put(prefix: Path, replaced: Path | None) -> Installed:
        before = owner.read(replaced) if replaced else None
        kept = [name for name in (before.sets if before else ()) if name in project.state.sets]
        copy = flags.copy or bool(replaced and placement.read(replaced).copied)
        (record, _), changed = installation.install_project(
            prefix, sources, root, project, choice, sets or kept, flags._replace(copy=copy)
        )
        if replaced and before:
            site = folder.site_packages(replaced, record.on(platforms.current()))
            own = own_package.installed_from(Path(before.root), site)
            carry_over.copy_additions(replaced, prefix, [*before.at_urls, *own])
        problem = own_package.supply(root, prefix, record, sources) if with_own_package else None
        return Installed(prefix, record, changed, problem)

    return generations.update(link, put)[1]


def _hold_if_it_fits(
    prefix: Path, root: Path, project: Project, target: str, sets: Sequence[str], sources: Sources
) -> Record | None:
    """Return the lock if a read-only environment matches it, and mark that as in use."""
    descriptor = usage.hold(str(prefix))
    record = holds.applied(project.record(target, sets), ReleaseCatalog.using(sources), quiet=True)
    lock, noted = record.on(platforms.current()), owner.read(prefix)
    settings = owner.digest(urls := project.state.urls(sets), project.state.variables)
    if (
        _is_settled(prefix)
        and folder.lock_in(prefix) == lock
        and placement.read(prefix).is_at(prefix)
        and folder.is_for_this_machine(prefix, lock)
        and noted
        and (noted.settings == settings or (noted.settings is None and not urls))
        and own_package.is_supplied(root, prefix, record)
    ):
        return record
    if descriptor is not None:
        os.close(descriptor)
    return None


def _is_settled(prefix: Path) -> bool:
    """Wait for an install on another node. False if one was killed."""
    if sys.platform == "win32":  # there, the marker is never deleted
        return True
    import fcntl

    with contextlib.suppress(OSError), (prefix / INSTALLING).open("rb") as marker:
        fcntl.flock(marker, fcntl.LOCK_SH)
    return not (prefix / INSTALLING).exists()
