"""Test that an environment works on this machine's devices, or across a job's nodes."""

import argparse
import dataclasses
import os
from pathlib import Path

from jaxlock._util.console import say
from jaxlock.cli import options
from jaxlock.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_python(parser)
    add("--require-device", action="store_true", help="fail if the target's GPU or TPU is absent")
    add("--isolate", action="store_true", help="run simulated devices with no network, or refuse")
    add("--only", metavar="EXPR", help="run the tests that match, as pytest -k does")
    options.add_timeout(parser, "for each stage", 900)
    add("-v", "--verbose", action="store_true", help="show pytest's own output")
    job = parser.add_argument_group("across nodes (default: the scheduler's variables)")
    job.add_argument("--distributed", action="store_true", help="run as one task of a job")
    job.add_argument("--coordinator", metavar="HOST[:PORT]", help="where rank 0 is")
    job.add_argument("--tasks", type=options.whole_number, metavar="N")
    job.add_argument("--rank", type=options.whole_number, metavar="R")
    job.add_argument("--shared-dir", metavar="DIR", help="for the checkpoint (default: .)")
    about = "how long a task may be missing or silent (default: 120)"
    job.add_argument("--peer-timeout", type=options.seconds, metavar="S", help=about)
    options.add_sources(parser)


def run(args: argparse.Namespace) -> int:
    from jaxlock import environment
    from jaxlock.smoke import prepare, runner

    if args.distributed:
        return _as_task(args)
    chosen = runner.Options(args.require_device, args.isolate, args.only, args.timeout)
    for name in ("coordinator", "tasks", "rank", "shared_dir", "peer_timeout"):
        if getattr(args, name) is not None:
            raise UsageError(f"--{name.replace('_', '-')} is for a job", "Add --distributed.")
    report = prepare.run(environment.inspect(args.python), lambda: options.sources(args), chosen)
    if args.verbose:
        say(report.log)
    options.show(args, report.as_json(), report.summary())
    return 0 if report.ok else 1


def _as_task(args: argparse.Namespace) -> int:
    from jaxlock import environment
    from jaxlock.cluster import layout, task
    from jaxlock.smoke import prepare, runner

    if args.isolate:
        raise UsageError("--isolate would cut the tasks off from each other", "Drop it.")
    place = layout.detect(os.environ, args.coordinator, args.tasks, args.rank)
    env = environment.inspect(args.python)
    mine = task.Task(
        place,
        env,
        pytest=prepare.pytest_for(env, lambda: options.sources(args)),
        options=runner.Options(args.require_device, only=args.only, timeout=args.timeout),
        shared_dir=Path(args.shared_dir or ".").absolute(),
        patience=args.peer_timeout or 120,
        verbose=args.verbose,
    )
    with task.run(mine) as outcome:
        if place.rank == 0:
            options.show(args, {"ok": outcome.ok, **dataclasses.asdict(outcome)}, outcome.summary())
        elif outcome.problems:
            first = outcome.problems[0]
            say(f"rank {place.rank}: the job failed ({first.kind}: {first.who}); see rank 0")
    return 0 if outcome.ok else 1
