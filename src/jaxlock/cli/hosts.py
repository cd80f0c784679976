"""Print the two variables that a committed conda-lock.yml needs."""

import argparse
from urllib.parse import quote

from jaxlock.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_sources(parser)


def run(args: argparse.Namespace) -> int:
    from jaxlock import export
    from jaxlock.catalog import Catalog

    hosts = export.hosts(Catalog().record("current", "cpu"), options.sources(args))
    # A shell splits and globs this output, so nothing in it may be special there.
    lines = (f"{name}={quote(address, safe=':/%')}" for name, address in hosts.items())
    options.show(args, hosts, "\n".join(lines))
    return 0
