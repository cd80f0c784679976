"""Find the two releases between which a command starts to fail, change output or run slower."""

import argparse
import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from jaxlock.cli import options, stack_options
from jaxlock.cli.stack_options import TOLERANCE
from jaxlock.errors import UsageError

if TYPE_CHECKING:
    from jaxlock.bisection.report import BisectReport


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--good", required=True, metavar="A", help="a release on which the command is right")
    add("--bad", required=True, metavar="B", help="a release on which it is wrong; it may be older")
    judge = parser.add_mutually_exclusive_group().add_argument
    judge("--output", action="store_true", help="bad if its output differs from that on --good")
    judge("--slower", type=float, metavar="FACTOR", help="bad if it takes so many times as long")
    about = f"for --output, the fraction by which numbers may differ (default: {TOLERANCE})"
    add("--tolerance", type=float, metavar="X", help=about)
    options.add_ignore(parser)
    about = "search this package's releases, with JAX fixed"
    add("--package", type=options.set_name, default="jax", metavar="NAME", help=about)
    add(
        "--line",
        metavar="L",
        help="the fixed JAX of --package (default: the project's, or current)",
    )
    add("--restart", action="store_true", help="do not resume a search that was cut short")
    about = "a program or a .py file, with its arguments; it exits with 125 to skip a release"
    stack_options.add(parser, about)


def run(args: argparse.Namespace) -> int:
    from dataclasses import asdict

    from jaxlock.bisection import steps
    from jaxlock.cli import compare_report
    from jaxlock.record import normalise

    package, target = normalise(args.package), stack_options.target(args, "bisect")
    command = stack_options.command(args, needs_jax=package == "jax")
    _require_sensible(args, package)
    chosen = steps.BisectOptions(
        args.good.strip(),
        args.bad.strip(),
        package=package,
        line=args.line,
        target=target,
        tolerance=stack_options.tolerance(args) if args.output else None,
        ignore=args.ignore,
        slower=args.slower,
        more=stack_options.more(args, package),
        sets=options.sets(args),
        restart=args.restart,
    )
    report = steps.bisect(command, chosen, options.sources(args, command.root))
    fields = asdict(report) | {"compare": compare_report.fields(report.compare)}
    options.show(args, fields, "\n".join(_rows(report)))
    return 0


def _require_sensible(args: argparse.Namespace, package: str) -> None:
    from jaxlock.requirement import is_lines_own

    if (args.tolerance is not None or args.ignore) and not args.output:
        flag = "--ignore" if args.ignore else "--tolerance"
        raise UsageError(f"{flag} is for --output", "Add --output, or drop it.")
    if args.slower is not None and not 1 < args.slower < math.inf:
        raise UsageError("--slower must be more than 1", "Give about half of the slowdown you saw.")
    if args.line and package == "jax":
        raise UsageError("--line is for --package", "--good and --bad name the releases of JAX.")
    if package != "jax" and (is_lines_own(package) or package == "python"):
        raise UsageError(f"{package} is fixed by the JAX release", "Leave --package out.")


def _rows(report: "BisectReport") -> Iterator[str]:
    from jaxlock._util.console import printable
    from jaxlock.cli import compare_report, screen
    from jaxlock.compare.text import Wording

    rows = []
    for step in report.steps:
        rows.append(f"{step.package}: {step.last_good} is good, and {step.first_bad} is bad.")
        for reason, alike in itertools.groupby(step.between, lambda each: each.reason):
            first, *rest = (each.version for each in alike)
            which = f"{', '.join([first, *rest])} {'were' if rest else 'was'}"
            rows.append(f"  {which} not judged. {reason}")
    verdict = f"The cause is {report.package} {report.first_bad}. " if report.separated else ""
    if report.separated and report.steps[-1].between:
        verdict = f"The cause is in {report.package}. "
    rows += [verdict + " ".join(report.cause), report.change]
    told = report.compare.first.known if report.compare and report.compare.first else ()
    rows += (each for each in report.explanation if each not in told)
    rows += (f"note: {note}" for note in report.notes)
    yield from map(printable, rows)
    if report.compare:
        sides = f"{report.package} {report.last_good}", f"{report.package} {report.first_bad}"
        yield from ("", *screen.whole([*compare_report.sections(Wording(report.compare, sides))]))
    yield from ("", "To paste into an upstream report:", "", report.upstream)
