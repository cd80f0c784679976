"""Add the newest release of a package that works with this JAX, without moving a pin."""

import argparse
import dataclasses
from pathlib import Path

from jaxlock.cli import options

NAME = "add"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("packages", nargs="+", metavar="PACKAGE", help="as in equinox, or 'rlax<0.2'")
    add_place = parser.add_mutually_exclusive_group().add_argument
    add_place("--project", metavar="DIR", default=".", help="default: this folder")
    add_place("--python", metavar="P", help="an environment or its python, to install into")
    add("--dry-run", action="store_true", help="report, and change nothing")
    options.add_sources(parser)


def run(args: argparse.Namespace) -> int:
    from jaxlock import environment
    from jaxlock.errors import UsageError
    from jaxlock.project import add
    from jaxlock.project.store import folder

    sources, root = options.sources(args), Path(args.project).expanduser().absolute()
    if args.python:
        env = environment.inspect(args.python)
        added = add.to_environment(env, args.packages, sources, args.dry_run)
    elif folder.exists(root):
        added = add.to_project(root, args.packages, sources, args.dry_run)
    else:
        tip = "Run `jaxlock init` there, or name an environment with --python."
        raise UsageError(f"{root} is not a project: it has no jaxlock.d", tip)
    lines = []
    for each in added.found:
        brought = ", ".join(f"{n} {version}" for n, version in each.new.items() if n != each.name)
        verb = "Already there:" if not each.new else "Would add" if args.dry_run else "Added"
        headline = f"{verb} {each.name} {each.version}"
        lines.append(f"{headline}, with {brought}" if brought else headline)
        passed = [f"  {version} {why}" for version, why in each.passed_over.items()]
        if len(passed) > 3:
            passed[1:-1] = [f"  ({len(passed) - 2} more)"]
        lines += passed
        lines += (f"  warning: {warning}" for warning in each.warnings)
    lines += added.notes
    if added.new and not (args.python or args.dry_run):
        lines.append("The same `jaxlock install` or `pixi install` brings it in.")
    packages = [dataclasses.asdict(each) for each in added.found]
    report = {"jax": added.jax, "packages": packages, "notes": added.notes}
    options.show(args, report, "\n".join(lines))
    return 0
