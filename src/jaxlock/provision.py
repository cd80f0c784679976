"""All of `jaxlock install`: select a lock, check the machine and the folder, and install."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlock import hardware, selection
from jaxlock._util.console import say, size
from jaxlock.catalog import Catalog
from jaxlock.environment import RECORD_COPY
from jaxlock.install import folder, install, preflight
from jaxlock.install.origin import Origin
from jaxlock.install.urls import install_urls
from jaxlock.record import Record
from jaxlock.registry.sources import Sources

if TYPE_CHECKING:
    from jaxlock.project.store.state import Project


def provision(
    prefix: Path,
    sources: Sources,
    *,
    line: str | None = None,
    target: str | None = None,
    project: "Project | None" = None,
    bundle_path: Path | None = None,
    compiled: bool = False,
) -> tuple[selection.Selection, list[str]]:
    """Install or repair an environment. Returns its lock, and the packages that were installed."""
    machine, origin = hardware.detect(), Origin(sources)
    with contextlib.ExitStack() as stack:
        if project:
            selected = selection.of_project(project, target, prefix, machine)
        elif bundle_path:
            from jaxlock.registry import bundle

            unpacked = stack.enter_context(bundle.opened(bundle_path))
            origin = Origin(sources, unpacked)
            selected = selection.of_bundle(Record.read(unpacked / bundle.RECORD), line, target)
        else:
            selected = selection.of_line(line, target, prefix, machine)
        record, reason = selected
        say(f"Line {record.line}, target {record.target}: {reason}")
        preflight.require_system(record, machine)
        folder.require_usable(prefix, record)
        if not (prefix / RECORD_COPY).exists():
            packages = record.on(machine.platform).packages
            installed_mb = Catalog().installed_mb(record)
            preflight.require_space(prefix, record, machine.platform, installed_mb)
            download = size(sum(package.size for package in packages))
            say(f"Installing {len(packages)} packages ({download} packed) into {prefix}")
        installed = install(prefix, record, origin, compiled=compiled)
    if project:
        install_urls(prefix, project.state.addresses, sources, record.request.cutoff)
    return selected, installed
