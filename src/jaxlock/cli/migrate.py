"""Rewrite code for a newer JAX, move its pins and lock, and show whether its numbers change."""

import argparse
import math
import os
from pathlib import Path

from jaxlock.cli import options


def fraction(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a fraction such as 1e-3, found {text!r}")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    about = "files and folders (default: the project that you are in, or this folder)"
    add("paths", nargs="*", type=Path, metavar="PATH", help=about)
    add("--to", metavar="LINE", default="current", help=f"{options.LINE_HELP} (the default)")
    about = "the line that the code is on (default: that of its project or its pin)"
    add("--from", dest="origin", metavar="LINE", help=about)
    add("--write", action="store_true", help="apply the changes; without this, nothing is written")
    about = "set every option that restores old behaviour, or none (default: those for results)"
    add("--keep-numbers", action=argparse.BooleanOptionalAction, help=about)
    add("--check", metavar="COMMAND", help="run this before and after, and compare its numbers")
    about = "write if that command passes, even if its output differs"
    add("--accept-differences", action="store_true", help=about)
    about = "by how much those numbers may differ, as a fraction (default: 1e-4)"
    add("--tolerance", type=fraction, metavar="F", default=1e-4, help=about)
    about = "write beside these saved weights a form that both lines read, and migrate nothing"
    add("--convert", action="append", type=Path, metavar="FILE", help=about)
    add("-v", "--verbose", action="store_true", help="print the whole report, however long")
    options.add_ignore(parser)
    options.add_allow_write(parser)
    options.add_timeout(parser, "for each run of the check", 1800)
    options.add_sources(parser)


def run(args: argparse.Namespace) -> int:
    from jaxlock.cli import migrate_convert, migrate_report
    from jaxlock.errors import UsageError
    from jaxlock.migrate.migration import MigrationOptions, migrate
    from jaxlock.migrate.scope import Scope

    if args.convert:
        return migrate_convert.run(args)
    if args.check is not None and not args.check.strip():
        raise UsageError("--check is empty", 'Give a command, as in --check "python train.py".')
    if args.accept_differences and not args.check:
        tip = "Add --check COMMAND, or accept changed results unseen with --no-keep-numbers."
        raise UsageError("--accept-differences needs a check whose output can differ", tip)
    scope = Scope([Path(os.path.expanduser(path)) for path in args.paths])
    chosen = MigrationOptions(
        to=args.to,
        origin=args.origin,
        write=args.write,
        keep_numbers=args.keep_numbers,
        check=args.check,
        accept_differences=args.accept_differences,
        timeout=args.timeout,
        tolerance=args.tolerance,
        ignore=args.ignore,
        allow_write=args.allow_write,
    )
    report = migrate(scope, chosen, options.sources(args, scope.root))
    text = migrate_report.text(report, chosen, args.verbose)
    options.show(args, migrate_report.fields(report), text)
    return 0 if report.is_fine else 1
