"""The `jaxlock` command. Each subcommand's module parses its arguments and prints.

They import the rest of the package only when they run, so that each pays for what it uses. This
module too imports inside its functions, where Ctrl-C is handled.
"""

import os
import sys

TYPE_CHECKING = False  # importing it from `typing` would take some milliseconds
if TYPE_CHECKING:
    from argparse import ArgumentParser
    from collections.abc import Sequence
    from types import ModuleType
    from typing import NoReturn

__all__ = ["main", "program"]

#: The commands, as `--help` groups them.
_GROUPS = {
    "environments": ("list", "install", "smoke", "verify", "export"),
    "your own project": ("init", "add", "remove", "upgrade", "run", "check"),
    "a newer JAX": ("migrate", "bisect", "compare"),
    "when something fails": ("explain", "doctor"),
    "this machine": ("module", "cache", "hosts"),
}
_COMMANDS = [name for names in _GROUPS.values() for name in names]


def _module(command: str) -> "ModuleType":
    import importlib

    return importlib.import_module(f"{__name__}.{'listing' if command == 'list' else command}")


def _overview() -> str:
    rows = []
    for title, names in _GROUPS.items():
        rows += [f"{title}:", *(f"  {name:8} {_module(name).__doc__}" for name in names), ""]
    rows.append("Exit status: 0 success, 1 a problem was found, 2 wrong use or unreadable input.")
    return "\n".join(rows)


def build_parser(only: str | None = None) -> "ArgumentParser":
    """Return the parser of every command or, which is quicker, of only one."""
    import argparse

    from jaxlock.cli.parser import Parser, Version

    parser = Parser(
        prog="jaxlock",
        description="Locked, smoke-tested CPU, CUDA and TPU environments for JAX.",
        epilog=None if only else _overview(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=Version, nargs=0, help="show the version and exit")
    about = "one of the commands below; each has its own --help"
    commands = parser.add_subparsers(required=True, metavar="COMMAND", help=about)
    for name in [only] if only else _COMMANDS:
        module = _module(name)
        command = commands.add_parser(name, description=module.__doc__, allow_abbrev=False)
        module.configure(command)
        if name != "run":  # its output is that of the user's command
            command.add_argument("--json", action="store_true", help="print the report as JSON")
        command.set_defaults(run=module.run)
    return parser


def main(argv: "Sequence[str] | None" = None) -> int:
    import io

    from jaxlock._util.cache import blamed_if_unwritable
    from jaxlock.cli.recovery import run_after_recovery
    from jaxlock.errors import handled

    words = sys.argv[1:] if argv is None else [*argv]
    args = build_parser(words[0] if words and words[0] in _COMMANDS else None).parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows, a diff or a lock that is printed would otherwise get other line ends.
        sys.stdout.reconfigure(errors="backslashreplace", newline="\n")
    run = args.run if words[0] == "check" else run_after_recovery  # `check` never writes
    return handled(blamed_if_unwritable()(lambda: int(run(args))))


def program() -> "NoReturn":
    """Run `main` as the whole process, and exit with its status."""
    status = 1
    try:
        import gc

        from jaxlock._util import signals

        gc.set_threshold(100_000)  # lists of files are many small objects, and hold no cycles
        with signals.cleaning_up():
            status = main()
    except KeyboardInterrupt:  # before the command began
        sys.stderr.write("interrupted\n")
        status = 130
    except Exception:  # a bug, whose message may quote anything
        import traceback

        from jaxlock._util.console import say

        say(traceback.format_exc().rstrip())
    try:
        sys.stdout.flush()
    finally:
        os._exit(status)  # tearing the interpreter down is slow, and rattler's threads can crash it
