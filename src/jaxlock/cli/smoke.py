"""Test that an environment works on this machine's devices, or across a job's nodes."""

import argparse
import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlock.cli import options
from jaxlock.console import say
from jaxlock.errors import UsageError

if TYPE_CHECKING:
    from jaxlock.environment import Environment
    from jaxlock.smoke.runner import Options

NAME = "smoke"


def whole(text: str) -> int:
    if not text.isdecimal() or int(text) > 10**6:
        raise argparse.ArgumentTypeError(f"expected a whole number, found {text!r}")
    return int(text)


def seconds(text: str) -> int:
    if not whole(text):
        raise argparse.ArgumentTypeError("expected 1 second or more")
    return int(text)


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_python(parser)
    parser.add_argument(
        "--require-device", action="store_true", help="fail if the target's GPU or TPU is absent"
    )
    parser.add_argument(
        "--isolate", action="store_true", help="run simulated devices with no network, or refuse"
    )
    parser.add_argument(
        "--only", metavar="EXPR", help="run the tests that match, as pytest -k does"
    )
    parser.add_argument(
        "--timeout", type=seconds, metavar="S", default=900, help="for each stage (default: 900)"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="show pytest's own output")
    job = parser.add_argument_group("across nodes (default: the scheduler's variables)")
    job.add_argument("--distributed", action="store_true", help="run as one task of a job")
    job.add_argument("--coordinator", metavar="HOST[:PORT]", help="where rank 0 is")
    job.add_argument("--tasks", type=whole, metavar="N")
    job.add_argument("--rank", type=whole, metavar="R")
    job.add_argument("--shared-dir", metavar="DIR", help="for the checkpoint (default: .)")
    job.add_argument(
        "--peer-timeout",
        type=seconds,
        metavar="S",
        help="how long a task may be missing or silent (default: 120)",
    )
    options.add_sources(parser)


def run(args: argparse.Namespace) -> int:
    from jaxlock import environment
    from jaxlock.catalog import Catalog
    from jaxlock.smoke import runner

    chosen = runner.Options(args.require_device, args.isolate, args.only, args.timeout)
    if args.distributed:
        return _as_task(args, chosen)
    for name in ("coordinator", "tasks", "rank", "shared_dir", "peer_timeout"):
        if getattr(args, name) is not None:
            raise UsageError(f"--{name.replace('_', '-')} is for a job", "Add --distributed.")
    env = environment.inspect(args.python)
    if jax := env.importable().get("jax"):
        chosen = dataclasses.replace(chosen, defects=Catalog().defects(jax.version, env.target()))
    report = runner.run(env, _pytest(args, env), chosen)
    if args.verbose:
        say(report.log)
    options.show(args, report.as_json(), report.summary())
    return 0 if report.ok else 1


def _pytest(args: argparse.Namespace, env: "Environment") -> Path:
    from jaxlock.catalog import Catalog
    from jaxlock.install.origin import Origin
    from jaxlock.smoke import pytest_set

    if (own := env.prefix / pytest_set.IN_ENVIRONMENT).is_dir():
        return own
    return pytest_set.cached(Catalog().tool("pytest"), Origin(options.sources(args)))


def _as_task(args: argparse.Namespace, chosen: "Options") -> int:
    from jaxlock import environment
    from jaxlock.cluster import layout, task

    if args.isolate:
        raise UsageError("--isolate would cut the tasks off from each other", "Drop it.")
    place = layout.detect(os.environ, args.coordinator, args.tasks, args.rank)
    env = environment.inspect(args.python)
    mine = task.Task(
        place,
        env,
        _pytest(args, env),
        dataclasses.replace(chosen, cpu_devices=1),  # with more, the gloo of JAX 0.4 deadlocks
        Path(args.shared_dir or ".").absolute(),
        args.peer_timeout or 120,
        args.verbose,
    )
    with task.run(mine) as outcome:
        if place.rank == 0:
            options.show(args, {"ok": outcome.ok, **dataclasses.asdict(outcome)}, outcome.summary())
        elif outcome.problems:
            first = outcome.problems[0]
            say(f"rank {place.rank}: the job failed ({first.kind}: {first.who}); see rank 0")
    return 0 if outcome.ok else 1
