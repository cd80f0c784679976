"""Install a line into a folder, with its own Python and every hash checked."""

import argparse
import os
import shlex
from pathlib import Path

from jaxlock.cli import options
from jaxlock.errors import UsageError

NAME = "install"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dir", metavar="DIR", help="a new or empty folder, or one to repair")
    add("--line", metavar="L", help=f"{options.LINE_HELP} (the default)")
    add("--target", metavar="T", help=f"auto (the default), {options.TARGET_HELP}")
    add("--from", dest="bundle", metavar="BUNDLE", type=Path, help="install with no network")
    add("--compile", action="store_true", help="compile bytecode, for a read-only environment")
    options.add_project(parser, " (default: this folder's, if it has one)")
    options.add_sources(parser)


def run(args: argparse.Namespace) -> int:
    from jaxlock import selection
    from jaxlock.environment import python_in
    from jaxlock.install import activation
    from jaxlock.provision import provision
    from jaxlock.registry.sources import Sources

    if not args.dir:
        raise UsageError("the folder's name is empty", "Give one, as in `jaxlock install env`.")
    prefix = Path(os.path.abspath(os.path.expanduser(args.dir)))
    project = selection.open_project(args.project, or_here=not (args.bundle or args.line))
    if args.project and (args.line or args.bundle):
        raise UsageError("a project has its own lock", "Drop --line and --from, or --project.")
    (record, reason), changed = provision(
        prefix,
        Sources(indexes=()) if args.bundle else options.sources(args),
        line=args.line,
        target=args.target,
        project=project,
        bundle_path=args.bundle,
        compiled=args.compile,
    )
    python = python_in(prefix)
    report = {"prefix": str(prefix), "python": str(python), **options.identify(record)}
    report |= {"reason": reason, "installed": changed}
    rows = [f"{'Installed' if changed else 'Already installed:'} {record.title}."]
    rows.append(f"  activate: {activation.command(prefix)}")
    rows.append(f"  test:     jaxlock smoke --python {shlex.quote(str(python))}")
    options.show(args, report, "\n".join(rows))
    return 0
