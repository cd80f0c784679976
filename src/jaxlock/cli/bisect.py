"""Find the two releases between which a command starts to fail, change output or run slower."""

import argparse
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from jaxlock.cli import options
from jaxlock.errors import UsageError

if TYPE_CHECKING:
    from jaxlock.bisection.report import BisectReport

_TOLERANCE = 1e-4


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--good", required=True, metavar="A", help="a release on which the command is right")
    add("--bad", required=True, metavar="B", help="a release on which it is wrong; it may be older")
    judge = parser.add_mutually_exclusive_group().add_argument
    judge("--output", action="store_true", help="bad if its output differs from that on --good")
    judge("--slower", type=float, metavar="FACTOR", help="bad if it takes so many times as long")
    about = f"for --output, the fraction by which numbers may differ (default: {_TOLERANCE})"
    add("--tolerance", type=float, metavar="X", help=about)
    options.add_ignore(parser)
    about = "search this package's releases, with JAX fixed"
    add("--package", type=options.set_name, default="jax", metavar="NAME", help=about)
    add(
        "--line",
        metavar="L",
        help="the fixed JAX of --package (default: the project's, or current)",
    )
    add("--target", metavar="T", help=f"{options.TARGET_HELP} ({options.CPU_BY_DEFAULT})")
    about = "a requirement that every step must meet; may be repeated"
    add("--with", dest="more", action="append", default=[], metavar="PACKAGE", help=about)
    options.add_timeout(parser, "for each run", 1800)
    options.add_allow_write(parser)
    add("--restart", action="store_true", help="do not resume a search that was cut short")
    options.add_project(parser)
    options.add_sets(parser, "also install")
    options.add_sources(parser)
    about = "a program or a .py file, with its arguments; it exits with 125 to skip a release"
    add("command", nargs=argparse.REMAINDER, metavar="-- COMMAND...", help=about)


def run(args: argparse.Namespace) -> int:
    from dataclasses import asdict
    from pathlib import Path

    from jaxlock.bisection import steps
    from jaxlock.catalog import TARGETS, full_target
    from jaxlock.provision import selection
    from jaxlock.record import normalise
    from jaxlock.run.request import with_python

    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    package, target = normalise(args.package), full_target(options.target_or_cpu(args, "bisect"))
    _require_sensible(args, command, package)
    if target not in TARGETS:
        raise UsageError(f"there is no target {args.target!r}", f"Choose {options.TARGET_HELP}.")
    root = selection.project_root(args.project, or_here=True) or Path.cwd()
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder", "Check --project.")
    tolerance = _TOLERANCE if args.tolerance is None else args.tolerance
    chosen = steps.BisectOptions(
        args.good.strip(),
        args.bad.strip(),
        package=package,
        line=args.line,
        target=target,
        tolerance=tolerance if args.output else None,
        ignore=args.ignore,
        slower=args.slower,
        more=args.more,
        sets=options.sets(args),
        timeout=args.timeout,
        allow_write=args.allow_write,
        restart=args.restart,
    )
    report = steps.bisect(with_python(command), root, chosen, options.sources(args, root))
    options.show(args, asdict(report), "\n".join(_rows(report)))
    return 0


def _require_sensible(args: argparse.Namespace, command: list[str], package: str) -> None:
    from jaxlock.requirement import from_command_line, is_lines_own

    if not command or not command[0]:
        raise UsageError("there is no command", "Give one after --, as in `-- python train.py`.")
    if (args.tolerance is not None or args.ignore) and not args.output:
        flag = "--ignore" if args.ignore else "--tolerance"
        raise UsageError(f"{flag} is for --output", "Add --output, or drop it.")
    if args.tolerance is not None and not 0 <= args.tolerance < 1:
        raise UsageError("--tolerance must be from 0 to below 1", "It is a fraction, such as 1e-3.")
    if args.slower is not None and not 1 < args.slower < math.inf:
        raise UsageError("--slower must be more than 1", "Give about half of the slowdown you saw.")
    if args.line and package == "jax":
        raise UsageError("--line is for --package", "--good and --bad name the releases of JAX.")
    if package != "jax" and (is_lines_own(package) or package == "python"):
        raise UsageError(f"{package} is fixed by the JAX release", "Leave --package out.")
    for each in map(from_command_line, args.more):
        if each.is_lines_own or each.name in (package, "python"):
            raise UsageError(f"--with cannot pin {each.name}: the search sets it", "Drop that one.")


def _rows(report: "BisectReport") -> Iterator[str]:
    from jaxlock._util.console import printable

    rows = []
    for step in report.steps:
        rows.append(f"{step.package}: {step.last_good} is good, and {step.first_bad} is bad.")
        rows += (f"  {each.version} was not judged. {each.reason}" for each in step.between)
    verdict = f"The cause is {report.package} {report.first_bad}. " if report.separated else ""
    if report.separated and report.steps[-1].between:
        verdict = f"The cause is in {report.package}. "
    rows += [verdict + " ".join(report.cause), report.change, *report.explanation]
    rows += (f"note: {note}" for note in report.notes)
    yield from map(printable, rows)
    yield from ("", "To paste into an upstream report:", "", report.upstream)
