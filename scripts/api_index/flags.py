"""Adds releases of jaxlib to the index of XLA's flags, and checks that it lacks none."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.version import Version

from jaxlock._util import files, sealed
from jaxlock._util.cache import scratch_dir
from jaxlock._util.console import say
from jaxlock.api import Index
from jaxlock.catalog import Catalog, is_release
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.measured import flag_table
from jaxlock.measured.flag_table import FlagTable
from scripts.api_index import survey
from scripts.pipeline.repository import Repository

_PROBE = Path(__file__).with_name("flag_probe.py")


def _wanted(root: Path) -> list[str]:
    """Return the jaxlib of each line, and then of each recipe and each release of the API index."""
    catalog = Catalog(root / "lockfiles")
    releases = map(catalog.release, dict.fromkeys([*catalog.lines(), *catalog.releases()]))
    locked = [release.outline().first.versions.get("jaxlib") for release in releases]
    indexed = Index(root / "measured" / "api" / "jax.txt").releases
    return [*filter(None, dict.fromkeys([*locked, *(x.beside.get("jaxlib") for x in indexed)]))]


def accepted_by(prefix: Path) -> dict[str, str]:
    """Return what each flag takes in an environment's jaxlib."""
    with scratch_dir() as folder:
        finished = survey.run_in(prefix, None, _PROBE, folder / "flags.json")
        if finished.status:
            raise JaxlockError(f"the probe did not finish:\n{finished.tail()}", "Run it again.")
        found: dict[str, str] = json.loads((folder / "flags.json").read_bytes())
    return found


def update(root: Path, versions: Iterable[str] = ()) -> list[str]:
    """Measure the releases that the index lacks, or else those in `versions`, and return them.

    The index is written after each one, so an interrupted run goes on where it stopped.
    """
    if wrong := [version for version in versions if not is_release(version)]:
        raise UsageError(f"jaxlib has no release {wrong[0]}", "Give a version such as 0.6.2.")
    path = root / flag_table.FILE
    measured = flag_table.read(root).by_release() if path.exists() else {}
    wanted = list(versions) or [jaxlib for jaxlib in _wanted(root) if jaxlib not in measured]
    for jaxlib in wanted:
        say(f"XLA's flags in jaxlib {jaxlib}")
        measured[jaxlib] = accepted_by(survey.jaxlib_environment(jaxlib))
        files.write_text(path, sealed.dumps(FlagTable.from_releases(measured)))
    return wanted


def problems(repository: Repository) -> Iterator[str]:
    """Yield a problem if the index lacks a jaxlib. Reading it raises an error if it was edited."""
    root = repository.root
    if (root / flag_table.FILE).exists() and (
        lacking := sorted({*_wanted(root)} - {*flag_table.read(root).jaxlibs}, key=Version)
    ):
        yield f"{flag_table.FILE} lacks jaxlib {', '.join(lacking)}: run `pixi run index jaxlib`"
