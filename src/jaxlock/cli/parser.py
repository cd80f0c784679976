"""An argparse parser that hides secrets in its errors, and a --version that imports lazily."""

import argparse
from typing import NoReturn

from jaxlock.errors import redact


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(redact(message))  # it repeats the arguments that it cannot use


class Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        from jaxlock._util.console import show

        show(f"jaxlock {version('jaxlock')}")
        parser.exit()
