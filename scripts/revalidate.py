"""Install the committed locks afresh and run the smoke tests. Writes nothing."""

import argparse
import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from jaxlock import environment, platforms
from jaxlock._util import files, process
from jaxlock.catalog import TARGETS, environment_name, full_target, pick_line
from jaxlock.errors import JaxlockError, handled
from jaxlock.install.origin import Origin
from jaxlock.record import Record
from jaxlock.registry import sources
from jaxlock.registry.refusal import Refused
from jaxlock.resolve import messages
from jaxlock.smoke import runner
from jaxlock.verify import fresh
from scripts import ROOT, lock, prove
from scripts.pipeline import proofs
from scripts.pipeline.refusals import Tally
from scripts.pipeline.repository import Repository
from scripts.pipeline.served import require_served

#: With --changed, nothing starts later than this. An accelerator's target takes minutes.
_CPU_SECONDS, _ACCELERATOR_SECONDS = 7 * 60, 3 * 60
_ROUTES = ("jaxlock", "pixi")


def changed(root: Path, base: str) -> set[tuple[str, str]]:
    """The lines and targets whose record differs from where this branch left `base`."""
    fork = process.run(["git", "merge-base", base, "HEAD"], cwd=root, check=False)
    if fork.status:
        print(f"There is no {base} to compare with, so no record counts as changed.")
        return set()
    records = "lockfiles/*/*/record.json"
    listed = [
        process.run(["git", *command, "--", records], cwd=root).output
        for command in (["diff", "--name-only", fork.output.strip()], ["ls-files", "--others"])
    ]
    return {(path.parts[1], path.parts[2]) for path in map(Path, "".join(listed).splitlines())}


def for_ci(lines: list[str], moved: set[tuple[str, str]]) -> list[tuple[str, str]]:
    """The CPU targets first, from the oldest. The current line has steps of its own."""
    wanted = {(lines[-1], "cpu"), *moved, *((line, "cpu") for line, _ in moved)}
    return [(line, t) for t in TARGETS for line in lines[:0:-1] if (line, t) in wanted]


def through_pixi(
    record: Record, repository: Repository, defects: dict[str, str], only: str | None
) -> str:
    """As a user would, in the line's own folder. What was not there before is removed again."""
    folder, name = repository.catalog.folder / record.line, environment_name(record.target)
    ours = [path for path in (folder / ".pixi", folder / "pixi.lock") if not path.exists()]
    command = [os.environ["PIXI_EXE"], "install", "--manifest-path", str(folder), "-e", name]
    try:
        installed = process.run(command, env=sources.without_uv_settings(), check=False)
        if installed.status:
            try:
                messages.raise_if_refused(installed.output, sources.public())
            except Refused:
                # pixi stops at the first wheel that fails, and another may be gone altogether.
                require_served(record.on(platforms.current()).wheels, sources.public())
                raise
            raise JaxlockError(f"pixi failed:\n{installed.tail()}")
        env = environment.inspect(folder / ".pixi" / "envs" / name)
        fresh.require_locked_files(env, record, Origin(sources.public()))
        options = runner.Options(only=only, defects=defects)
        report = proofs.smoke(env, repository.catalog, record.title, options)
        return (
            report.level or f"exactly the lock; {len(report.with_outcome('passed'))} tests passed"
        )
    finally:
        for path in ours:
            files.remove(path)


def _outcome(record: Record, repository: Repository, route: str, pixi_tests: str | None) -> str:
    defects = repository.envs.lines[record.line].defects_on(record.target)
    if route == "pixi":
        return through_pixi(record, repository, defects, pixi_tests)
    return prove.measure(record, repository.catalog, False, defects).level


def _plan(args: argparse.Namespace, repository: Repository) -> Iterator[Record]:
    catalog, every = repository.catalog, repository.catalog.lines()
    lines = [pick_line(line, every) for line in args.lines] or every
    pairs = [(line, target) for line in lines for target in catalog.targets(line)]
    for line, target in (
        for_ci(every, changed(repository.root, args.changed)) if args.changed else pairs
    ):
        if (line, target) in pairs and target in (args.target or TARGETS):
            record = catalog.record(line, target)
            yield from [record] if platforms.current() in record.platforms else []


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run revalidate", description=__doc__)
    parser.add_argument("lines", nargs="*", metavar="LINE", help="default: every line")
    parser.add_argument("--target", action="append", type=full_target, choices=TARGETS)
    parser.add_argument("--route", choices=_ROUTES, help="the installer (default: both)")
    parser.add_argument(
        "--changed",
        metavar="BASE",
        help="the oldest line, and records that differ from this commit",
    )
    parser.add_argument(
        "--pixi-tests", metavar="EXPR", help="the tests to run after pixi's install"
    )
    args = parser.parse_args()
    lock.use_own_pixi()
    repository, start, tally = Repository(ROOT), time.monotonic(), Tally()
    for record in _plan(args, repository):
        title = f"{record.line} {record.target}"
        budget = _CPU_SECONDS if record.target == "cpu" else _ACCELERATOR_SECONDS
        if args.changed and time.monotonic() - start > budget:
            tally.out_of_time(title)
            continue
        for route in [args.route] if args.route else _ROUTES:
            step = partial(_outcome, record, repository, route, args.pixi_tests)
            tally.attempt(f"{title} by {route}", step)
    return tally.finish()


if __name__ == "__main__":
    sys.exit(handled(main))
