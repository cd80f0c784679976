"""The arguments of the commands that try a user's command on several releases."""

import argparse
from typing import TYPE_CHECKING

from jaxlock.cli import options
from jaxlock.errors import UsageError

if TYPE_CHECKING:
    from jaxlock.trial.runner import Command

TOLERANCE = 1e-4


def add(parser: argparse.ArgumentParser, about_command: str) -> None:
    argument = parser.add_argument
    argument("--target", metavar="T", help=f"{options.TARGET_HELP} ({options.CPU_BY_DEFAULT})")
    about = "a requirement that must hold beside every release; may be repeated"
    argument("--with", dest="more", action="append", default=[], metavar="PACKAGE", help=about)
    options.add_timeout(parser, "for each run", 1800)
    options.add_allow_write(parser)
    options.add_project(parser)
    options.add_sets(parser, "also install")
    options.add_sources(parser)
    argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND...", help=about_command)


def command(args: argparse.Namespace, needs_jax: bool = True) -> "Command":
    """Return the command after `--`, which starts in the current folder."""
    from pathlib import Path

    from jaxlock.provision import selection
    from jaxlock.run.request import with_python
    from jaxlock.trial.runner import Command

    words = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not words or not words[0]:
        raise UsageError("there is no command", "Give one after --, as in `-- python train.py`.")
    root = selection.project_root(args.project, or_here=True) or Path.cwd()
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder", "Check --project.")
    return Command(with_python(words), root, args.timeout, Path.cwd(), args.allow_write, needs_jax)


def target(args: argparse.Namespace, subcommand: str) -> str:
    from jaxlock.catalog import TARGETS, full_target

    if (name := full_target(options.target_or_cpu(args, subcommand))) not in TARGETS:
        raise UsageError(f"there is no target {args.target!r}", f"Choose {options.TARGET_HELP}.")
    return name


def tolerance(args: argparse.Namespace) -> float:
    if args.tolerance is not None and not 0 <= args.tolerance < 1:
        raise UsageError("--tolerance must be from 0 to below 1", "It is a fraction, such as 1e-3.")
    return TOLERANCE if args.tolerance is None else float(args.tolerance)


def more(args: argparse.Namespace, varied: str = "jax") -> list[str]:
    """Return the requirements of --with. None may pin the package whose release is varied."""
    from jaxlock.requirement import from_command_line

    for each in map(from_command_line, args.more):
        if each.is_lines_own or each.name in (varied, "python"):
            message = f"--with cannot pin {each.name}: each release that is tried sets it"
            raise UsageError(message, "Drop that one.")
    return [*args.more]
