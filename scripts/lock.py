"""Turn envs/ into lockfiles/ and the root pixi.toml, and print what changed."""

import argparse
import os
import sys
from collections.abc import Collection, Mapping
from dataclasses import replace

from jaxlock._util import sealed
from jaxlock._util.console import say
from jaxlock.catalog import pick_line
from jaxlock.errors import JaxlockError, UsageError, handled
from jaxlock.record import PlatformLock, Record, Wheel, name_in, normalise
from jaxlock.registry import releases, sources
from jaxlock.registry.refusal import Refused
from scripts import ROOT, derived_files, prove, whole_folder
from scripts.colab import lock as colab
from scripts.pipeline import changes, manifest, pixi_solver
from scripts.pipeline.pixi_solver import Job
from scripts.pipeline.refusals import NotRun, Refusal, describe
from scripts.pipeline.repository import LockedLine, Repository

#: None keeps every version that it can, and an empty list frees them all.
Upgrade = Collection[str] | None


def answers(record: Record | None, job: Job) -> bool:
    return bool(record and record.request == job.request and (*record.platforms,) == job.platforms)


def _solved(
    title: str, jobs: Mapping[str, Job], old: Mapping[str, Record], upgrade: Upgrade
) -> pixi_solver.Solution:
    previous = {name: record.platforms for name, record in old.items()}
    if upgrade is None and all(answers(old.get(name), job) for name, job in jobs.items()):
        return {name: previous[name] for name in jobs}
    say(f"Solving {title}")
    return pixi_solver.solve(jobs, None if upgrade == [] else previous, upgrade or ())


def _report(title: str, old: Mapping[str, Record], new: Mapping[str, Record]) -> None:
    lines = "".join(f"\n  {line}" for line in changes.describe(old, new))
    print(f"{title}:{lines or ' no package changed'}", flush=True)


def lock_tools(repository: Repository, upgrade: Upgrade) -> None:
    old, new = repository.read_tools(), {}
    for name, tool in repository.envs.tools.items():
        job = repository.envs.tool_job(name)
        before = {name: old[name]} if name in old else {}
        locks = _solved(name, {name: job}, before, upgrade)[name]
        if tool.pure:
            locks = {p: PlatformLock((), tuple(map(_pure, x.wheels))) for p, x in locks.items()}
        new[name] = Record("tools", name, job.request, locks)
    _report("tools", old, new)
    whole_folder.replace(
        repository.catalog.folder / "tools", {f"{n}.json": r.dumps() for n, r in new.items()}
    )


def _pure(wheel: Wheel) -> Wheel:
    """The same release's wheel for any Python, where the solver took a compiled one."""
    if wheel.filename.endswith("-none-any.whl"):
        return wheel
    for link in releases.look_up(wheel.name, sources.public())[wheel.version].wheels:
        if link.filename.endswith("-py3-none-any.whl"):
            found = releases.locked(wheel.name, wheel.version, link, sources.public())
            return replace(found, requires=wheel.requires, blake2b=None)
    raise JaxlockError(f"{wheel.name} has no pure-Python wheel", "Hold it back in envs/tools.toml.")


def solved(
    repository: Repository, name: str, old: Mapping[str, Record], upgrade: Upgrade
) -> tuple[dict[str, Record], NotRun]:
    """Return the records that solve, and the targets for which the index refused a package."""
    envs, jobs, refused = repository.envs, repository.envs.jobs(name), NotRun()
    while True:
        try:
            solution = _solved(f"line {name}", jobs, old, upgrade)
            break
        except pixi_solver.JobRefused as error:
            if error.job == "cpu":
                raise
            refused[error.job] = error.names
            del jobs[error.job]
    records = {
        target: Record(name, target, job.request, solution[target], envs.driver(target))
        for target, job in jobs.items()
    }
    return records, refused


def odd_versions(record: Record) -> dict[str, list[str]]:
    """By platform, the libraries that are not the release that the first platform has.

    Where one wheel is missing, a solver quietly goes back to releases that do not need it.
    """
    asked = {normalise(name_in(r)) for r in record.request.pypi if ";" not in r}
    first = record.first.versions
    odd = {
        platform: [f"{n} {v}" for n, v in lock.versions.items() if n in asked and v != first[n]]
        for platform, lock in record.platforms.items()
    }
    return {platform: versions for platform, versions in odd.items() if versions}


def lock_line(repository: Repository, name: str, upgrade: Upgrade) -> NotRun:
    old = repository.read_line(name).in_step
    return publish(repository, name, *solved(repository, name, old, upgrade))


def publish(
    repository: Repository, name: str, records: Mapping[str, Record], refused: NotRun | None = None
) -> NotRun:
    """Prove the records and write the line. Returns what could not be fetched.

    Nothing is written if a test fails. A target that needs a refused package keeps the record and
    the evidence that it had.
    """
    old, jobs = repository.read_line(name), repository.envs.jobs(name)
    for platform, versions in odd_versions(records["cpu"]).items():
        raise JaxlockError(
            f"line {name} solves to other libraries on {platform}: {', '.join(versions)}",
            f"`pixi run curate {name}` finds the missing wheels, or leaves the platform out.",
        )
    _report(name, {t: r for t, r in old.records.items() if t not in (refused or ())}, records)
    not_run, new, evidence, behind = dict(refused or {}), {}, {}, {}
    for target, record in records.items():
        try:
            evidence[target] = prove.completed(record, old.evidence.get(target), repository)
            new[target] = record
        except Refused as error:
            if target == "cpu":
                raise
            not_run[target] = error.names
    for target, names in not_run.items():
        if kept := old.records.get(target):
            new[target] = kept
            evidence[target] = prove.carried_over(kept, old.evidence.get(target))
        if not (kept and answers(kept, jobs[target]) and manifest.extends(kept, records["cpu"])):
            behind[target] = Refusal(sealed.digest(jobs[target]), names)
    overlays, unproven = colab.overlays(name, new, old.colab, repository)
    not_run |= {path: refusal.names for path, refusal in unproven.items()}
    repository.write_line(name, LockedLine(new, evidence, overlays, behind | unproven))
    for what, names in not_run.items():
        print(describe(f"{name} {what}", names), flush=True)
    return not_run


def use_own_pixi() -> None:
    """Outside pixi, as when the manifest is broken, the wrapper stands in."""
    os.environ.setdefault("PIXI_EXE", str(ROOT / "scripts" / "pixiw"))


def lock(repository: Repository, line: str | None, upgrade: Upgrade) -> None:
    """A refusal that stops a whole line, or the tools, is an error once the others are done."""
    use_own_pixi()
    names = [*repository.envs.lines]
    if line:
        names = [] if line == "tools" else [pick_line(line, names)]
    stopped = []
    with repository.writing():
        _require_locked(repository, upgrade or ())
        try:
            for name in ("tools", *names):
                try:
                    if name == "tools":
                        lock_tools(repository, upgrade if line in (None, "tools") else None)
                    else:
                        lock_line(repository, name, upgrade)
                except Refused as error:
                    if not (repository.catalog.folder / "tools").exists():
                        raise  # no line can be written without them
                    stopped.append(describe(name, error.names))
        finally:
            # Also after a failure, so that the lines which did pass are published whole.
            if (repository.catalog.folder / "tools").exists():
                derived_files.write(repository)
    if stopped:
        raise JaxlockError(
            "these were left as they were:\n  " + "\n  ".join(stopped),
            "Run it again where the index serves those packages.",
        )


def _require_locked(repository: Repository, names: Collection[str]) -> None:
    records = [*repository.read_tools().values()]
    records += (
        r for n in repository.catalog.lines() for r in repository.read_line(n).records.values()
    )
    known = {normalise(p.name) for r in records for x in r.platforms.values() for p in x.packages}
    if unknown := [name for name in names if normalise(name) not in known]:
        raise UsageError(
            f"--upgrade: no lock has {', '.join(unknown)}", "A line's name goes before --upgrade."
        )


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run lock", description=__doc__)
    parser.add_argument("line", nargs="?", help="a line, or `tools` (default: everything)")
    parser.add_argument(
        "--upgrade", nargs="*", metavar="PACKAGE", help="free these packages, or all of them"
    )
    args = parser.parse_args()
    lock(Repository(ROOT), args.line, args.upgrade)
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
