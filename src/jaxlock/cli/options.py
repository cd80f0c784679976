"""Arguments and output that several commands share."""

import argparse
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlock.console import say

if TYPE_CHECKING:
    from jaxlock.project.folder import Project
    from jaxlock.record import Record
    from jaxlock.registry.sources import Sources

LINE_HELP = "a JAX release such as 0.4.25, a series such as 0.4, or current"
TARGET_HELP = "cpu, cuda (the same as cuda12), cuda11, cuda12, cuda13 or tpu"


def add_python(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--python", metavar="P", help="an environment or its python (default: python on PATH)"
    )


def add_sources(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("mirrors (default: the settings of uv, pip and conda)")
    group.add_argument("--index-url", metavar="URL", help="the only index to take wheels from")
    group.add_argument("--channel", metavar="URL", help="a mirror of the conda-forge channel")
    group.add_argument("--proxy", metavar="URL")
    group.add_argument("--cert", metavar="FILE", help="the certificate authorities to trust")


def add_project(parser: argparse.ArgumentParser, default: str = "") -> None:
    parser.add_argument(
        "--project", metavar="DIR", help=f"take the lock that `jaxlock init` made there{default}"
    )


def project(args: argparse.Namespace, or_here: bool = False) -> "Project | None":
    """The project that --project names or, with `or_here` and no --line, this folder's."""
    from jaxlock.project.tree import OURS

    if not args.project and not (or_here and not args.line and os.path.isdir(OURS)):
        return None
    from jaxlock.project import folder, logins

    root = Path(args.project or ".").expanduser()
    stored = folder.read(root)
    if logins.held_by(stored.state):
        say(f"warning: {logins.STILL_STORED}")
    return folder.with_secrets(stored, root)


def record(args: argparse.Namespace) -> "Record":
    """The lock that --target names, of --project or else of --line."""
    from jaxlock.catalog import Catalog

    if not (own := project(args)):
        return Catalog().record(args.line, args.target)
    if own.state.addresses:
        say(f"warning: {', '.join(own.state.addresses)} have no hash, and are not included")
    return own.record(args.target)


def sources(args: argparse.Namespace) -> "Sources":
    from jaxlock.registry.sources import configured

    return configured(args.index_url, args.channel, args.proxy, args.cert)


def show(args: argparse.Namespace, data: object, text: str) -> None:
    print(json.dumps(data, indent=2) if args.json else text, flush=True)
