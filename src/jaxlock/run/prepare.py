"""Finds the environment for a request, and brings it to its lock."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from jaxlock import hardware, platforms, provision, selection
from jaxlock._util import cache, files
from jaxlock.any_release import ReleaseCatalog
from jaxlock.environment import RECORD_COPY, python_in
from jaxlock.faults import ledger
from jaxlock.install import folder as environment_folder
from jaxlock.install.origin import Origin
from jaxlock.project import changes
from jaxlock.project.store import FOLDER, STATE, USUAL_LISTS, folder, owner
from jaxlock.project.store.state import Project
from jaxlock.record import Record
from jaxlock.registry.sources import Sources
from jaxlock.run import own_package, script, stamp
from jaxlock.run.request import IN_CACHE, IN_PROJECT, Request
from jaxlock.run.stamp import Ready


def prepare(request: Request, sources: Sources) -> Ready:
    """Return the environment, and leave a stamp so that the next run need not come here."""
    watched = stamp.states([request.script] if request.script else [])
    ready = None
    if request.root:
        ready = _in_project(request, Path(request.root), sources)
    if not ready:
        ready = _of_script(request, sources) if request.script else _of_line(request, sources)
    ready.watched.update(watched)
    with contextlib.suppress(OSError):  # it only saves time
        environment_folder.hide_from_git(Path(request.folder()))
        stamp.write(request, ready)
    return ready


def _of_line(request: Request, sources: Sources) -> Ready:
    catalog = ReleaseCatalog.using(sources)
    selected = selection.of_line(request.line, request.target, None, hardware.detect(), catalog)
    record = selected[0]
    name = f"{record.line}-{record.target}-{record.digest.removeprefix('sha256:')[:12]}"
    prefix, shipped = cache.cache_dir() / IN_CACHE / name, catalog.folder
    provision.put(prefix, selected, Origin(sources), quick=True)
    locks = [shipped / record.line / record.target / "record.json"]
    if shelf := catalog.shelf_with(record.line):
        locks = [catalog.shelf.folder, shelf.path_of(record.line)]
    return _ready(prefix, record, [], stamp.states([shipped, *locks]))


def _of_script(request: Request, sources: Sources) -> Ready:
    assert request.script
    root, warnings = script.lock(Path(request.script), request.line, request.target, sources)
    with folder.claimed(root):
        project = folder.with_secrets(folder.read(root), root)
        prefix, record = _installed(root, project, request.target, (), sources)
    if request.root:
        name = Path(request.script).name
        warnings.append(
            f"The project's lock does not meet the header of {name}, so it is not used."
        )
    locks = [Path(place, FOLDER, STATE) for place in (root, request.root) if place]
    return _ready(prefix, record, warnings, stamp.states(locks))


def _in_project(request: Request, root: Path, sources: Sources) -> Ready | None:
    """Return None if the script has a header that the project's lock does not meet."""
    with folder.claimed(root):
        project = selection.open_project(root)
        if unlocked := [name for name in request.sets if name not in project.state.sets]:
            from jaxlock.project import init

            folder.write(root, init.with_sets(root, project, unlocked, sources))
            project = selection.open_project(root)
        if request.script and not script.is_met_by(Path(request.script), project, request.sets):
            return None
        lock = root / FOLDER
        watched = stamp.states([lock, *lock.glob("*.json")])
        watched |= stamp.states(root / name for name in USUAL_LISTS)
        drift = changes.since_the_lock(root, project.state)
        watched = stamp.states(drift.files) | watched
        prefix, record = _installed(root, project, request.target, request.sets, sources)
        problem = own_package.supply(root, prefix, record, sources)
    ready = _ready(prefix, record, [*drift.notes, *filter(None, [problem])], watched)
    return ready._replace(variables=project.state.variables)


def _installed(
    root: Path, project: Project, target: str | None, sets: tuple[str, ...], sources: Sources
) -> tuple[Path, Record]:
    """Each target and choice of sets has its own, so no run takes packages from under another."""
    target, reason = selection.target_of_project(project, target, None, hardware.detect())
    project.record(target, sets)  # raises, before the target becomes part of a path
    prefix = root / IN_PROJECT / "+".join([target, *(name.replace(":", "-") for name in sets)])
    prefix.parent.mkdir(exist_ok=True)
    environment_folder.hide_from_git(prefix.parent)
    noted = owner.of(prefix)
    if prefix.exists() and not (noted and noted.prefix == str(prefix.resolve())):
        files.remove(prefix)  # it was moved with the project, or never finished
    (record, _), _ = provision.of_project(
        prefix, sources, root, project, (target, reason), sets, quick=True
    )
    return prefix, record


def _ready(prefix: Path, record: Record, warnings: Iterable[str], watched: dict[str, str]) -> Ready:
    site = environment_folder.site_packages(prefix, record.on(platforms.current()))
    own = stamp.states([prefix / RECORD_COPY, python_in(prefix), site])
    own |= stamp.states([ledger.MEASUREMENTS, *ledger.FOLDER.glob("*.*")])  # a new fix is installed
    return Ready(str(prefix), [*warnings], watched | own, {})
