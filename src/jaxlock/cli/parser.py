"""An argparse parser that hides secrets in its errors, and a --version that imports lazily."""

import argparse
from typing import Any, NoReturn

from jaxlock.errors import redact


class Parser(argparse.ArgumentParser):
    takes_a_command = False
    """Whether all after `--` is `command`. argparse would give its first word to a positional."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if not (self.takes_a_command and "--" in args):
            return super().parse_known_args(args, namespace)
        found, unknown = super().parse_known_args(args[: args.index("--")], namespace)
        found.command = args[args.index("--") :]
        return found, unknown

    def error(self, message: str) -> NoReturn:
        super().error(redact(message))  # it repeats the arguments that it cannot use


class Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        from jaxlock._util.console import show

        show(f"jaxlock {version('jaxlock')}")
        parser.exit()
