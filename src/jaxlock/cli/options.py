"""Arguments and output that several commands share."""

import argparse
import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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


def sources(args: argparse.Namespace) -> "Sources":
    from jaxlock.registry.sources import configured

    return configured(args.index_url, args.channel, args.proxy, args.cert)


def show(args: argparse.Namespace, data: object, text: str) -> None:
    print(json.dumps(data, indent=2) if args.json else text, flush=True)
