"""Test that an environment works on this machine's devices."""

import argparse

from jaxlock.cli import options
from jaxlock.console import say

NAME = "smoke"


def seconds(text: str) -> int:
    if not text.isdigit() or not 0 < int(text) <= 10**6:
        raise argparse.ArgumentTypeError(f"expected a number of seconds, found {text!r}")
    return int(text)


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_python(parser)
    parser.add_argument(
        "--require-device", action="store_true", help="fail if the target's GPU or TPU is absent"
    )
    parser.add_argument(
        "--isolate", action="store_true", help="run simulated devices with no network, or refuse"
    )
    parser.add_argument(
        "--only", metavar="EXPR", help="run the tests that match, as pytest -k does"
    )
    parser.add_argument(
        "--timeout", type=seconds, metavar="S", default=900, help="for each stage (default: 900)"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="show pytest's own output")
    options.add_sources(parser)


def run(args: argparse.Namespace) -> int:
    from jaxlock import environment
    from jaxlock.catalog import Catalog
    from jaxlock.install.origin import Origin
    from jaxlock.smoke import pytest_set, runner

    env = environment.inspect(args.python)
    pytest = env.prefix / pytest_set.IN_ENVIRONMENT
    if not pytest.is_dir():
        pytest = pytest_set.cached(Catalog().tool("pytest"), Origin(options.sources(args)))
    chosen = runner.Options(args.require_device, args.isolate, args.only, args.timeout)
    report = runner.run(env, pytest, chosen)
    if args.verbose:
        say(report.log)
    options.show(args, report.as_json(), report.summary())
    return 0 if report.ok else 1
