"""Install locks afresh with every hash checked, run the smoke tests, and write the evidence."""

import argparse
import math
import shutil
import sys
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from jaxlock import environment, hardware, platforms
from jaxlock._util.cache import cache_dir, scratch_dir
from jaxlock._util.console import say
from jaxlock.catalog import TARGETS, Catalog, full_target, pick_line
from jaxlock.errors import UsageError, handled
from jaxlock.evidence import Evidence, Proof
from jaxlock.export.colab import runtime
from jaxlock.export.colab.overlay import Overlay
from jaxlock.install import install
from jaxlock.install.origin import Origin
from jaxlock.record import Record
from jaxlock.registry import sources
from jaxlock.smoke import runner, saved_run
from jaxlock.verify import fresh
from scripts import ROOT, derived_files
from scripts.colab import replica
from scripts.pipeline import uv
from scripts.pipeline.proofs import SmokeFailed, remembered, smoke
from scripts.pipeline.refusals import Tally
from scripts.pipeline.repository import Repository

__all__ = ["SmokeFailed", "Subject", "completed", "measure", "prove_each", "subjects"]

#: The largest target takes about half of this, with its downloads.
_ROOM = 20 * 10**9


def measure(
    record: Record,
    catalog: Catalog,
    require_device: bool = False,
    defects: Mapping[str, str] | None = None,
) -> Proof:
    runner.platform_for(record.target, hardware.detect(), require_device)  # before gigabytes
    say(f"Proving {record.title}")
    with scratch_dir() as scratch:
        prefix = scratch / "env"
        install(prefix, record, origin := Origin(sources.public()))
        env = environment.inspect(prefix)
        fresh.require_locked_files(env, record, origin)
        installed_mb = saved_run.installed_mb(env)
        options = runner.Options(require_device, defects=defects or {})
        return smoke(env, catalog, record.title, options).proof(installed_mb)


def carried_over(record: Record, old: Evidence | None) -> Evidence:
    """Return the proofs that are of this very record, whichever suite they are from."""
    proofs = old.platforms if old and old.record == record.digest else {}
    return Evidence(record.digest, {p: proofs.get(p, Proof("locked")) for p in record.platforms})


def completed(record: Record, old: Evidence | None, repository: Repository) -> Evidence:
    """The evidence, with this platform proven if it was not."""
    evidence, here = carried_over(record, old), platforms.current()
    if here not in record.platforms or evidence.platforms[here].level != "locked":
        return evidence
    defects = repository.envs.lines[record.line].defects_on(record.target)
    proof = remembered(
        record, repository, lambda: measure(record, repository.catalog, False, defects)
    )
    return evidence.with_proof(here, proof)


@dataclass(frozen=True)
class Subject:
    """What one run proves: a line's target, or the Colab file that was made from it."""

    line: str
    target: str
    overlay: Overlay | None = None

    @property
    def title(self) -> str:
        if self.overlay:
            return f"{self.line} {self.overlay.path}"
        return f"{self.line} {self.target} on {platforms.current()}"


def subjects(
    repository: Repository, lines: Sequence[str], targets: Collection[str], *, stale: bool
) -> list[Subject]:
    """Return what this platform can prove, the CPU first, since a release needs that."""
    here, found = platforms.current(), []
    for name in lines:
        line = repository.read_line(name)
        for target, record in line.records.items():
            proof = carried_over(record, line.evidence.get(target)).platforms.get(here)
            if proof and (not stale or proof.suite != repository.suite):
                found.append(Subject(name, target))
        found += (
            Subject(name, runtime.TARGETS[overlay.kind], overlay)
            for overlay in line.colab
            if stale and here == runtime.PLATFORM and overlay.path not in line.refused
            if overlay.replica and overlay.replica.is_stale(repository.suite)
        )
    chosen = (subject for subject in found if subject.target in targets)
    return sorted(chosen, key=lambda subject: (subject.target != "cpu", bool(subject.overlay)))


def _make_room(record: Record) -> None:
    """On a full disk, drop the cache's releases of NVIDIA's wheels. All lines' take 80 GB."""
    cache, names = cache_dir(), [w.name for w in record.first.wheels if "nvidia" in w.name]
    if names and cache.is_dir() and shutil.disk_usage(cache).free < _ROOM:
        say(f"Dropping NVIDIA's wheels from {cache}, to make room")
        uv.run("cache", "clean", *names)


def _prove(repository: Repository, subject: Subject, require_device: bool) -> str:
    """Run the suite, write its proof beside the others, and return the level that it reached."""
    name, target, overlay = subject.line, subject.target, subject.overlay
    line = repository.read_line(name)
    _make_room(line.records[target])
    if overlay:
        proof = replica.proof(name, overlay, repository)
        proven = replace(overlay, replica=(overlay.replica or proof).followed_by(proof))
        line = replace(line, colab=tuple(proven if o == overlay else o for o in line.colab))
    else:
        record, defects = line.records[target], repository.envs.lines[name].defects_on(target)
        proof = measure(record, repository.catalog, require_device, defects)
        old = carried_over(record, line.evidence.get(target))
        evidence = old.with_proof(platforms.current(), proof)
        line = replace(line, evidence={**line.evidence, target: evidence})
    repository.write_line(name, line)
    derived_files.write(repository)
    return proof.level


def prove_each(
    repository: Repository,
    chosen: Sequence[Subject],
    *,
    require_device: bool = False,
    seconds: float = math.inf,
) -> Tally:
    """Each proof is written at once, so a killed run resumes. None starts after `seconds`."""
    tally, start = Tally(), time.monotonic()
    with repository.writing():
        for subject in chosen:
            if time.monotonic() - start >= seconds:
                tally.out_of_time(subject.title)
            else:
                tally.attempt(subject.title, partial(_prove, repository, subject, require_device))
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run prove", description=__doc__)
    parser.add_argument("line", nargs="?", help="default: every line")
    parser.add_argument("target", nargs="?", help="default: every target for this platform")
    parser.add_argument(
        "--target",
        dest="targets",
        action="append",
        type=full_target,
        choices=TARGETS,
        help="only this target of each line; may be repeated",
    )
    parser.add_argument(
        "--stale",
        action="store_true",
        help="only what the present smoke tests have not proven here, Colab's files included",
    )
    parser.add_argument("--require-device", action="store_true", help="fail without the GPU or TPU")
    args = parser.parse_args()
    if args.target and args.targets:
        raise UsageError("the target is given twice", "Give it after the line, or with --target.")
    repository = Repository(ROOT)
    catalog = repository.catalog
    lines = [pick_line(args.line, catalog.lines())] if args.line else catalog.lines()
    if args.target:
        catalog.record(lines[0], args.target).on(platforms.current())
    targets = [full_target(args.target)] if args.target else args.targets or TARGETS
    chosen = subjects(repository, lines, targets, stale=args.stale)
    tally = prove_each(repository, chosen, require_device=args.require_device)
    # Whoever names one target is waiting for its proof, so a refusal is no success then.
    return tally.finish() or int(bool(args.target and tally.not_run))


if __name__ == "__main__":
    sys.exit(handled(main))
