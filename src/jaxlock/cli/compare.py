"""Find the line of your code at which the values part, between two releases or under jit."""

import argparse
import re

from jaxlock.cli import options, stack_options
from jaxlock.cli.stack_options import TOLERANCE
from jaxlock.errors import UsageError

_SIZE = re.compile(r"(\d{1,18}(?:\.\d+)?) ?(?:([kmgt])(i)?)?b?", re.ASCII | re.IGNORECASE)


def size(text: str) -> int:
    """Return the bytes in a size such as 500MB, 2G or 1.5GiB."""
    if found := _SIZE.fullmatch(text.strip()):
        number, unit, binary = found.groups("")
        power = " kmgt".index(unit.lower() or " ")
        if count := int(float(number) * (1024 if binary else 1000) ** power):
            return count
    raise argparse.ArgumentTypeError(f"expected a size such as 500MB or 20GB, found {text!r:.60}")


def _release(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("expected a release, found nothing")
    return text.strip()


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    about = f"{options.LINE_HELP} (default: the project's line)"
    add("--from", dest="old", type=_release, metavar="A", help=about)
    about = "the release to compare it with; it may be older (default: current)"
    add("--to", dest="new", type=_release, metavar="B", help=about)
    about = "compare each jitted call with its eager result, on one release"
    add("--compiled", action="store_true", help=about)
    about = "the release for --compiled (default: the project's, or current)"
    add("--line", type=_release, metavar="L", help=about)
    about = f"the fraction by which values may differ (default: {TOLERANCE})"
    add("--tolerance", type=float, metavar="X", help=about)
    about = "the most disk space for the recorded values (default: 20GB)"
    add("--limit", type=size, metavar="SIZE", help=about)
    options.add_ignore(parser)
    add("-v", "--verbose", action="store_true", help="print the whole report, however long")
    stack_options.add(parser, "a program or a .py file, with its arguments")


def run(args: argparse.Namespace) -> int:
    from jaxlock.cli import compare_report
    from jaxlock.compare.passes import CompareOptions
    from jaxlock.compare.releases import Releases

    if args.line and not args.compiled:
        raise UsageError("--line is for --compiled", "--from and --to name the two releases.")
    command, limit = stack_options.command(args), args.limit or CompareOptions().limit
    releases = Releases(
        command,
        CompareOptions(stack_options.tolerance(args), limit, args.ignore),
        options.sources(args, command.root),
        stack_options.target(args, "compare"),
        stack_options.more(args),
        options.sets(args),
    )
    if args.compiled:
        report = releases.compare_compiled([*filter(None, [args.line, args.old, args.new])])
    else:
        report = releases.compare(args.old, args.new)
    text = compare_report.text(report, args.compiled, args.verbose)
    options.show(args, compare_report.fields(report), text)
    return 0 if report.same else 1
