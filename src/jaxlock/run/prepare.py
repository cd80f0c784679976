"""Finds the environment for a `jaxlock run`, and installs or updates it to match its lock."""

import contextlib
import itertools
from collections.abc import Iterable
from pathlib import Path

from jaxlock import cpu_fallback, hardware, platforms
from jaxlock._util import cache, places, usage
from jaxlock.any_release import ReleaseCatalog
from jaxlock.environment import RECORD_COPY, python_in
from jaxlock.faults import ledger
from jaxlock.install import folder as environment_folder
from jaxlock.install import generations, jobs
from jaxlock.install.origin import Origin
from jaxlock.project.read.unread import IGNORE_FILE
from jaxlock.project.store import DEV, FOLDER, PATCHES, USUAL_LISTS, folder, patch_files
from jaxlock.provision import current_lock, installation, selection
from jaxlock.record import Record
from jaxlock.registry.sources import Sources
from jaxlock.run import project_environment, script, stamp
from jaxlock.run.project_environment import Contents
from jaxlock.run.request import Request
from jaxlock.run.stamp import Ready


def prepare(request: Request, sources: Sources) -> Ready:
    """Return a ready environment, marked as in use. A stamp lets the next run skip this work."""
    watched = stamp.states([request.script] if request.script else [])
    ready = None
    if request.root:
        ready, in_project = _in_project(request, Path(request.root), sources)
        watched |= in_project
    if not ready:
        ready = _for_script(request, sources) if request.script else _for_line(request, sources)
    ready.watched.update(watched)
    with contextlib.suppress(OSError):  # it only saves time
        stamp.write(request, ready)
        environment_folder.hide_from_git(Path(request.folder()))
    return ready


def _for_line(request: Request, sources: Sources) -> Ready:
    catalog = ReleaseCatalog.using(sources)
    machine = hardware.detect()
    selected = selection.select_line(request.line, request.target, None, machine, catalog)
    record = selected[0]
    cpu_fallback.refuse_to_run(machine, record)
    name = f"{record.line}-{record.target}-{record.digest.removeprefix('sha256:')[:12]}"
    for number in itertools.count():
        numbered = f"{name}.{number}" if number else name
        prefix = cache.cache_dir() / places.CACHED_ENVIRONMENTS / numbered
        with contextlib.suppress(jobs.InUse):  # it needs a repair, and a job is running in it
            installation.put(prefix, selected, Origin(sources), installation.Flags(quick=True))
            break
    usage.hold(str(prefix))
    if selection.asks_for_cpu(request.target):
        cpu_fallback.remember_request(prefix)
    # A release that becomes a line, or gets a recipe in place of its draft, changes a folder.
    defined_in = catalog.release(record.line).path_of(record.target)
    locks = [catalog.folder, catalog.shelf.folder, defined_in]
    return _ready(prefix, record, [], stamp.states(locks))


def _for_script(request: Request, sources: Sources) -> Ready:
    assert request.script
    root, warnings = script.lock(Path(request.script), request.line, request.target, sources)
    with folder.claimed(root):
        project = folder.open_project(root)
        contents = Contents(own_package=False)
        installed = project_environment.hold(root, project, request.target, contents, sources)
    if request.root:
        name = Path(request.script).name
        warnings.append(
            f"The project's lock does not meet the header of {name}, so it is not used."
        )
    return _ready(installed.prefix, installed.record, warnings, _states_of_lock(root))


def _in_project(
    request: Request, root: Path, sources: Sources
) -> tuple[Ready | None, dict[str, str]]:
    """Return the environment, and the states of the project's files that it depends on.

    There is no environment if the script has a header that the project's lock does not meet.
    """
    with project_environment.taking_turns(root):
        # These come first, so that a file which changes while it is being read is read again.
        watched = _states_of_lock(root) | stamp.states(
            root / name for name in (*USUAL_LISTS, IGNORE_FILE)
        )
        project, _, warnings, files = current_lock.open_current(
            root, request.policy, request.sets, sources
        )
        folders = {root, root / "requirements", *(path.parent for path in files)}
        watched = stamp.states(files) | stamp.lists_in(folders) | watched
        contents = Contents(request.sets, [DEV] if request.dev else [])
        sets = {*contents.sets, *contents.if_locked} & project.state.sets.keys()
        ready = None
        if not request.script or script.is_met_by(Path(request.script), project, sets):
            installed = project_environment.hold(root, project, request.target, contents, sources)
            warnings = [*warnings, *filter(None, [installed.problem])]
            ready = _ready(installed.prefix, installed.record, warnings, {})
            ready = ready._replace(variables=project.state.variables)
    # A `.venv` that was deleted is made again, and hidden from a repository that is new.
    return ready, watched | stamp.presence([root / places.EDITOR_LINK, root / ".git"])


def _states_of_lock(root: Path) -> dict[str, str]:
    place = root / FOLDER
    own = [*filter(Path.is_file, place.glob("*")), place / PATCHES, *patch_files.paths(place)]
    return stamp.states([place, *own])


def _ready(prefix: Path, record: Record, warnings: Iterable[str], watched: dict[str, str]) -> Ready:
    site = environment_folder.site_packages(prefix, record.on(platforms.current()))
    own = stamp.states([prefix / RECORD_COPY, python_in(prefix), site])
    own |= stamp.states([ledger.MEASUREMENTS, *ledger.FOLDER.glob("*.*")])  # a new fix is installed
    link = generations.link_for(prefix)
    # Watch only replaced environments that are in use: one that cannot be deleted slows each run.
    replaced = [x for x in generations.replaced(link) if not usage.is_abandoned(x)]
    if link != prefix:
        own |= stamp.states([link / RECORD_COPY])
    warnings, uses_gpu = [*warnings], False
    if record.target.startswith("cuda"):
        machine = hardware.detect()
        warnings += cpu_fallback.warnings(machine)
        uses_gpu = machine.seems_accelerated and not machine.cpu_request
    return Ready(str(prefix), warnings, watched | own, {}, [*map(str, replaced)], uses_gpu)
