"""Look for a new JAX, new library releases and lost files. Relock, and write what happened.

Exit status 0 means that any changes are ready for a pull request, and 1 that the report has a
failure for an issue. What passed is kept either way. A package that the index refuses is no
failure: the report names what was not run for it.
"""

import argparse
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from jaxlock._util import files
from jaxlock._util.console import fenced, say
from jaxlock.catalog import TARGETS
from jaxlock.errors import JaxlockError, handled, redact
from jaxlock.measured import change_table, flag_table
from jaxlock.record import Package
from jaxlock.registry import releases, sources
from jaxlock.registry.refusal import Refused
from scripts import ROOT, compatibility, curate, derived_files, gpu_code, lock, prove
from scripts.api_index import build, flags
from scripts.changes import task as change_task
from scripts.curate import draft, portability, promotion, recipes
from scripts.faults import edges
from scripts.faults import task as fault_task
from scripts.guests import tables as guest_tables
from scripts.pipeline import changes
from scripts.pipeline.envs import Line
from scripts.pipeline.refusals import NotRun, Tally, describe
from scripts.pipeline.repository import LockedLine, Repository
from scripts.pipeline.served import require_served
from scripts.upstream import schedule, suites

#: For each of the steps that can stop anywhere and go on a week later.
_MINUTES = 45


def extend_index(root: Path) -> None:
    for path in sorted((root / "measured" / "api").glob("*.txt")):
        build.update(path.parent, path.stem)
    if (root / flag_table.FILE).exists():
        flags.update(root)


def _curate(root: Path, name: str, line: Line, *, afresh: bool = False) -> list[str]:
    """Curate and publish a line. Returns what could not be fetched, as rows for the report."""
    repository = Repository(root)
    found = curate.curated(repository, name, line, afresh=afresh)
    return _rows(name, curate.publish(repository, name, *found))


def _rows(name: str, not_run: NotRun) -> list[str]:
    return [describe(f"{name} {what}", names) for what, names in not_run.items()]


def add_line(root: Path, waiting: dict[str, list[str]]) -> list[str]:
    """Make the newest JAX that loses nothing the current line, which ends the old one's era.

    Each release that is newer still has a recipe, and goes into `waiting` with what it would lose.
    """
    tally = Tally()
    for name in promotion.candidates(Repository(root)):
        with tally.noting_errors(f"jax {name}"):
            if lost := _promote(root, name, tally):
                waiting[name] = lost
        if name in Repository(root).envs.lines:
            break
    return _not_run(tally)


def _promote(root: Path, name: str, tally: Tally) -> list[str]:
    """Make a release the current line, or else return why not. The cheapest tests come first."""
    repository = Repository(root)
    current, old = next(iter(repository.envs.lines.items()))
    first = replace(draft.draft(repository.envs, name, None), colab=old.colab)
    if not promotion.has_fresh_recipe(repository, name, first):
        recipes.Curator(repository, releases.ReleaseCache(sources.public())).publish(name)
        write_tables(root)
    if not ((release := repository.catalog.find(name)) and (recipe := release.recipe)):
        return [repository.catalog.shelf.unavailable()[name]]
    failing = promotion.new_failures(repository, "cpu", recipe.defects)
    if lost := [*promotion.losses(repository, name, first, {}), *failing]:
        return lost
    for step in (partial(portability.solved, old={}), curate.curated):
        line, records, refused = step(repository, name, first)
        if lost := promotion.losses(repository, name, line, refused):
            return lost
    tally.not_run += _rows(name, curate.publish(repository, name, line, records, refused))
    if not old.cutoff:
        cutoff = draft.era_end(current, releases.look_up("jax", sources.public()))
        tally.not_run += _curate(root, current, replace(old, cutoff=cutoff))
    return []


def add_recipes(root: Path, made: list[str]) -> list[str]:
    """Curate a recipe for each release that got no line, and put a row on each into `made`."""
    repository = Repository(root)
    if not (wanted := recipes.missing(repository)):
        return []
    tally = recipes.curate_each(repository, wanted)
    made += tally.passed
    return _not_run(tally)


def upgrade(root: Path) -> list[str]:
    """Take the newest releases on the current line, and hold back any that fail."""
    name, line = next(iter(Repository(root).envs.lines.items()))
    # What curation found on the CPU may have been mended upstream, and is cheap to find again.
    line = replace(line, defects=(), holds=tuple(h for h in line.holds if h.targets or not h.error))
    return _curate(root, name, line, afresh=True)


def measure_faults(root: Path, found: list[str], steps: Collection[str] = ()) -> None:
    """Run the ledger's programs on each new release, and put a row on each into `found`."""
    if not (before := edges.read(root)).faults:
        return
    try:
        fault_task.measure(Repository(root), steps)
    finally:
        after = edges.read(root)
        for release in after.measurements.releases.keys() - before.measurements.releases.keys():
            found.append(f"jax {release}: {edges.in_words(after, release)}")


def measure_changes(root: Path, found: list[str]) -> None:
    """Measure the table of changes again if it is stale, and put each new row into `found`."""
    if not change_task.is_stale(root, Repository(root).catalog):
        return
    before = change_table.read(root) if (root / change_table.FILE).exists() else ()
    change_task.measure(root)
    found += (
        f"{row.package} {row.since}: {', '.join(row.functions)} {row.now} {row.only_for}".strip()
        for row in change_table.read(root)
        if row not in before
    )


def refresh_evidence(root: Path, seconds: float) -> list[str]:
    """Prove again what an earlier suite proved. What there is no time for waits a week."""
    repository = Repository(root)
    stale = prove.subjects(repository, repository.catalog.lines(), TARGETS, stale=True)
    return _not_run(prove.prove_each(repository, stale, seconds=seconds))


def read_gpu_code(root: Path) -> list[str]:
    repository = Repository(root)
    return _not_run(gpu_code.read_each(repository, repository.catalog.lines()))


def measure_guests(root: Path, seconds: float) -> list[str]:
    """Try the guests' new releases on every line, and all of them where the lock has changed."""
    repository = Repository(root)
    lines = repository.catalog.lines()
    return _not_run(guest_tables.measure_each(repository, lines, seconds=seconds))


def run_library_tests(root: Path, seconds: float) -> list[str]:
    if not (root / suites.FILE).exists():
        return []
    return _not_run(schedule.take_turns(Repository(root), seconds))


def _not_run(tally: Tally) -> list[str]:
    """Return what a task left undone, or raise an error if any of it failed."""
    if tally.failed:
        raise JaxlockError("\n".join([*tally.failed, *tally.not_run]))
    return tally.not_run


def remeasure(root: Path, names: Iterable[str]) -> None:
    repository = Repository(root)
    for name in names if repository.envs.stack.tests else ():
        compatibility.measure(repository, name)


def write_tables(root: Path) -> None:
    repository = Repository(root)
    with repository.writing():
        derived_files.write(repository)


def require_downloadable(repository: Repository) -> None:
    records = [*repository.read_tools().values()]
    packages: list[Package] = []
    for line in map(repository.read_line, repository.catalog.lines()):
        records += line.records.values()
        packages += (wheel for overlay in line.colab for wheel in overlay.wheels)
    packages += (p for record in records for x in record.platforms.values() for p in x.packages)
    require_served([*{p.sha256: p for p in packages}.values()], sources.public())


def lost_proofs(before: Mapping[str, LockedLine], repository: Repository) -> list[str]:
    """Return a row for each proof that was dropped, because its record changed."""
    rows: list[str] = []
    for name, old in before.items():
        for target, now in repository.read_line(name).evidence.items():
            proofs = old.evidence[target].platforms if target in old.evidence else {}
            kept = {platform for platform, x in now.platforms.items() if x.level != "locked"}
            rows += (
                f"{name} {target} on {platform}: was {proof.level}, and is only locked"
                for platform, proof in proofs.items()
                if proof.level != "locked" and platform not in kept
            )
    return rows


def _fenced(title: str, text: str) -> str:
    return f"## {title}\n\n{fenced(redact(text))}\n"


def weekly(root: Path, minutes: float = _MINUTES) -> tuple[str, bool]:
    """The report in Markdown, and whether every step passed."""
    start = Repository(root)
    before = {name: start.read_line(name) for name in start.catalog.lines()}
    current, failures, not_run = next(iter(start.envs.lines)), [], list[str]()

    def attempt(title: str, step: Callable[[], list[str] | None]) -> None:
        say(f"Weekly: {title}")
        try:
            not_run.extend(step() or ())
        except Refused as error:
            not_run.append(describe(title, error.names))
        except JaxlockError as error:
            failures.append(_fenced(f"Failed: {title}", f"{error}\n{error.tip}".strip()))

    lock.use_own_pixi()
    faults, changed = list[str](), list[str]()
    made, waiting, seconds = list[str](), dict[str, list[str]](), minutes * 60
    attempt("the API index", lambda: extend_index(root))
    # A new release's fixes must be known before its smoke tests can pass.
    attempt("known faults on new releases", lambda: measure_faults(root, faults, ["edges"]))
    attempt("a line for the newest JAX", lambda: add_line(root, waiting))
    attempt("recipes for new releases", lambda: add_recipes(root, made))
    attempt("new releases on the current line", lambda: upgrade(root))
    end = Repository(root)
    recent = dict.fromkeys([current, end.catalog.lines()[0]])
    attempt("the numerical programs", lambda: measure_faults(root, faults))
    attempt("the table of changes", lambda: measure_changes(root, changed))
    attempt("the compatibility table", lambda: remeasure(root, recent))
    attempt("proofs from an earlier suite", lambda: refresh_evidence(root, seconds))
    attempt("the GPU code of Arm's wheels", lambda: read_gpu_code(root))
    attempt("the guests", lambda: measure_guests(root, seconds))
    attempt("the libraries' own tests", lambda: run_library_tests(root, seconds))
    attempt("the tables of the docs", lambda: write_tables(root))
    attempt("downloading every locked file", lambda: require_downloadable(end))
    sections = [
        _fenced(f"jax {name} is not yet a line, and the next run tries again", "\n".join(lost))
        for name, lost in waiting.items()
    ]
    if not_run and minutes != _MINUTES:
        steps = "Stale proofs, the guests and the libraries' own tests"
        not_run.insert(0, f"{steps} had {minutes:g} minutes each.")
    sections += [_fenced("Not run", "\n".join(not_run))] if not_run else []
    if lost := lost_proofs(before, end):
        sections.append(_fenced("Proofs that a changed lock has lost", "\n".join(lost)))
    sections += [_fenced("Known faults of new releases", "\n".join(faults))] if faults else []
    sections += [_fenced("New changes of behaviour", "\n".join(changed))] if changed else []
    sections += [_fenced("Releases between the lines", "\n".join(made))] if made else []
    for name in end.catalog.lines():
        old = (before.get(name) or before.get(current, LockedLine())).records
        if moved := changes.describe(old, end.read_line(name).records):
            title = f"Line {name}" if name in before else f"New line {name}, against {current}"
            sections.append(_fenced(title, "\n".join(moved)))
    quiet = "Nothing is new, and every locked file can be downloaded.\n"
    return "\n".join([*failures, *sections]) or quiet, not failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run weekly", description=__doc__)
    parser.add_argument("--report", type=Path, default=ROOT / "dist" / "weekly.md", metavar="FILE")
    parser.add_argument(
        "--minutes",
        type=float,
        default=_MINUTES,
        metavar="N",
        help="for each of stale proofs, the guests and the libraries' own tests; "
        "0 only names what waits (default: %(default)s)",
    )
    args = parser.parse_args()
    if not args.minutes >= 0:
        parser.error("--minutes must be 0 or more")
    report, passed = weekly(ROOT, args.minutes)
    files.write_text(args.report, report)
    print(report, end="")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(handled(main))
