"""Merge the files that `jaxlock smoke --evidence` and `--report` wrote, and renew the tables."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from jaxlock._util import files, sealed
from jaxlock.errors import JaxlockError, UsageError, handled
from jaxlock.evidence import LEVELS, Evidence
from jaxlock.smoke.saved_run import SavedRun
from scripts import ROOT, derived_files
from scripts.docs import suite_reports
from scripts.pipeline.repository import Repository

#: A real one has a few thousand.
_MOST_BYTES = 200_000


def read(repository: Repository, path: Path) -> SavedRun:
    """Return the run in a file, if this checkout can take it."""
    again = "Ask for the file that `jaxlock smoke --evidence` or `--report` writes."
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise UsageError(f"{path} has more than {_MOST_BYTES} bytes", again)
    try:
        run = sealed.read(SavedRun, path)
    except sealed.NewerFormat:
        raise
    except UsageError as error:
        raise UsageError(str(error), again) from None
    if problem := _problem(repository, run):
        tip = "Ask for a run with this checkout's jaxlock, in an environment that it installed."
        raise JaxlockError(f"{path} {problem}", tip)
    return run


def _problem(repository: Repository, run: SavedRun) -> str | None:
    catalog, proof = repository.catalog, run.proof
    if "://" in run.dumps():
        return "holds an address"
    if not run.lock:
        return None
    if run.lock.line not in catalog.lines() or run.target not in catalog.targets(run.lock.line):
        return f"is for line {run.lock.line}, target {run.target}, which this checkout lacks"
    record = catalog.record(run.lock.line, run.target)
    if run.lock.record != record.digest or run.platform not in record.platforms:
        return f"is for another lock of {record.title} than this checkout's"
    if run.failed or proof.level == "locked" or not proof.suite or proof.earlier:
        return "is not the proof of a run that passed"
    if bool(proof.emulator) != (proof.level == "emulated"):
        return f"has the level {proof.level}, and the emulator {proof.emulator}"
    return None


def merge(repository: Repository, run: SavedRun) -> str:
    """Write it into the checkout, and return what it changed."""
    with repository.writing():
        if run.lock:
            line = repository.read_line(run.lock.line)
            old = line.evidence[run.target]
            new = _with_run(old, run, repository.suite)
            evidence = {**line.evidence, run.target: new}
            repository.write_line(run.lock.line, replace(line, evidence=evidence))
            outcome = run.proof.level + (
                ", which the evidence had or exceeds" if new == old else ""
            )
        else:
            files.write_text(suite_reports.path_of(repository.root, run), run.dumps())
            outcome = "kept as a report on the suite, which raises no lock's level"
        derived_files.write(repository)
    return outcome


def _with_run(evidence: Evidence, run: SavedRun, suite: str) -> Evidence:
    """A run of another suite never displaces one of this suite. If higher, it stands beside it."""
    known = evidence.platforms[run.platform]
    if known.suite != suite or run.proof.suite == suite:
        return evidence.with_proof(run.platform, run.proof)
    if LEVELS.index(run.proof.level) > LEVELS.index(known.highest.level):
        known = replace(known, earlier=run.proof)
    return replace(evidence, platforms={**evidence.platforms, run.platform: known})


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run merge-evidence", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    repository = Repository(ROOT)
    runs = {path: read(repository, path) for path in parser.parse_args().files}  # before any write
    for path, run in runs.items():
        what = f"{run.lock.line} {run.target} on {run.platform}" if run.lock else str(path)
        print(f"{what}: {merge(repository, run)}")
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
