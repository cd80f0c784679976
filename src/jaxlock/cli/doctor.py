"""Find the version skew in an environment, or in a pasted list of its packages."""

import argparse
import textwrap
from typing import TYPE_CHECKING

from jaxlock.cli import options
from jaxlock.errors import UsageError

if TYPE_CHECKING:
    from jaxlock.diagnosis.prescription import Report
    from jaxlock.diagnosis.stack import Stack

NAME = "doctor"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        metavar="FILE",
        help="what pip freeze, pip list or conda list printed; - is standard input",
    )
    options.add_python(parser)
    parser.add_argument(
        "--timeout",
        type=float,
        default=60,
        metavar="S",
        help="seconds for one import (default: 60)",
    )


def run(args: argparse.Namespace) -> int:
    from jaxlock import environment, hardware
    from jaxlock.console import say
    from jaxlock.diagnosis import doctor, finding, pasted, stack

    if args.file and args.python:
        raise UsageError(
            "give FILE or --python, not both", "An environment shows more than a list."
        )
    if not 0 < args.timeout <= 86400:
        raise UsageError("--timeout must be between 0 and 86400 seconds", "Leave it out for 60.")
    if args.file:
        found = stack.of_list(pasted.blocks(args.file))
        report = doctor.examine(found)
    else:
        found = stack.of_environment(env := environment.inspect(args.python))
        if "jax" not in found.versions:
            where = finding.public(str(env.prefix))
            raise UsageError(f"{where} has no jax", "Choose the environment with --python.")
        report = doctor.examine(found, hardware.detect(), args.timeout)
    for note in report.unchecked if args.json else ():
        say(f"note: {finding.public(note)}")
    options.show(args, finding.report(report.findings), _text(found, report))
    return finding.status(report.findings)


def _text(found: "Stack", report: "Report") -> str:
    from jaxlock.diagnosis import finding, ways

    shown = [
        x
        for x in ("jax", "jaxlib", *found.plugins, "libtpu", "numpy", "scipy")
        if x in found.versions
    ]
    head = [f"Python {found.python}"] * bool(found.python) + [
        f"{x} {found.versions[x]}" for x in shown
    ]
    parts = [finding.public(", ".join(head)), *(each.text() for each in report.findings)]
    notes = (
        textwrap.fill(f"note: {finding.public(x)}", 100, subsequent_indent="  ")
        for x in report.unchecked
    )
    parts.append("\n".join(notes))
    failed = finding.status(report.findings)
    ending = [] if failed else ["Found no error."]
    if report.fix:
        label = "Smallest fix" if failed else "If the first warning applies to you"
        ending.append(f"{label}: {finding.printable(report.fix)}")
    if report.line:
        ending.append(f"Nearest line: {ways.use_line(report.line)}")
    return "\n\n".join(filter(None, [*parts, "\n".join(ending)]))
