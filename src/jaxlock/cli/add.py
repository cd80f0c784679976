"""Add the newest release of a package that works with this JAX, without moving a pin."""

import argparse
import dataclasses
from pathlib import Path

from jaxlock.cli import options

NAME = "add"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "packages", nargs="+", metavar="PACKAGE", help="as in equinox, or 'rlax<0.2'"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--project", metavar="DIR", default=".", help="default: this folder")
    where.add_argument(
        "--python", metavar="P", help="an environment or its python, to install into"
    )
    parser.add_argument("--dry-run", action="store_true", help="report, and change nothing")
    options.add_sources(parser)


def run(args: argparse.Namespace) -> int:
    from jaxlock import environment
    from jaxlock.errors import UsageError
    from jaxlock.project import add, folder

    sources, root = options.sources(args), Path(args.project).expanduser().absolute()
    if args.python:
        env = environment.inspect(args.python)
        added = add.to_environment(env, args.packages, sources, args.dry_run)
    elif folder.exists(root):
        added = add.to_project(root, args.packages, sources, args.dry_run)
    else:
        raise UsageError(
            f"{root} is not a project of jaxlock's",
            "Run `jaxlock init` there, or name an environment with --python.",
        )
    lines = []
    for each in added.found:
        brought = ", ".join(f"{n} {version}" for n, version in each.new.items() if n != each.name)
        verb = "Already there:" if not each.new else "Would add" if args.dry_run else "Added"
        lines.append(f"{verb} {each.name} {each.version}" + f", with {brought}" * bool(brought))
        passed = [f"  {version} {why}" for version, why in each.passed_over.items()]
        lines += (
            passed if len(passed) < 4 else [passed[0], f"  ({len(passed) - 2} more)", passed[-1]]
        )
        lines += (f"  warning: {warning}" for warning in each.warnings)
    lines += added.notes
    if added.new and not (args.python or args.dry_run):
        lines.append("The same `jaxlock install` or `pixi install` brings it in.")
    packages = [dataclasses.asdict(each) for each in added.found]
    options.show(
        args, {"jax": added.jax, "packages": packages, "notes": added.notes}, "\n".join(lines)
    )
    return 0
