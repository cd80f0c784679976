"""The `jaxlock` command. Each subcommand's module parses its arguments and prints.

They import the rest of the package only when they run, so that each pays for what it uses.
"""

import argparse
import contextlib
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from jaxlock.cli import add, doctor, explain, export, hosts, init, install, listing, smoke, verify
from jaxlock.errors import handled

__all__ = ["main", "program"]


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("jaxlock", version("jaxlock"))
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="jaxlock",
        description="Locked, smoke-tested CPU, CUDA and TPU environments for JAX.",
        epilog="Exit status: 0 fine, 1 a problem found, 2 wrong use or unreadable input.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (listing, install, smoke, verify, export, doctor, explain, init, add, hosts):
        name, about = module.NAME, module.__doc__
        command = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        module.configure(command)
        command.add_argument("--json", action="store_true", help="print the report as JSON")
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    return handled(lambda: args.run(args))


def program() -> NoReturn:
    """`main` as a whole process."""
    gc.set_threshold(100_000)  # lists of files are many small objects, and hold no cycles
    status = main()
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    os._exit(status)  # tearing the interpreter down is slow, and rattler's threads can crash it
