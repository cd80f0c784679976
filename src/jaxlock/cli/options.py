"""Arguments and output that several commands share."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxlock.record import Record
    from jaxlock.registry.sources import Sources

LINE_HELP = "a JAX release such as 0.4.25, a series such as 0.4, or current"
TARGET_HELP = "cpu, cuda (the same as cuda12), cuda11, cuda12, cuda13 or tpu"


def whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) > 10**6:
        raise ArgumentTypeError(f"expected a whole number, found {text!r}")
    return int(text)


def seconds(text: str) -> int:
    if not whole_number(text):
        raise ArgumentTypeError("expected 1 second or more")
    return int(text)


def add_timeout(parser: ArgumentParser, what: str, default: int, kind: Any = seconds) -> None:
    about = f"{what} (default: {default})"
    parser.add_argument("--timeout", type=kind, metavar="S", default=default, help=about)


def add_python(parser: ArgumentParser) -> None:
    about = "an environment or its python (default: python on PATH)"
    parser.add_argument("--python", metavar="P", help=about)


def add_sources(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("mirrors (default: the settings of uv, pip and conda)")
    group.add_argument("--index-url", metavar="URL", help="the only index to take wheels from")
    group.add_argument("--channel", metavar="URL", help="a mirror of the conda-forge channel")
    group.add_argument("--proxy", metavar="URL")
    group.add_argument("--cert", metavar="FILE", help="the certificate authorities to trust")


def add_project(parser: ArgumentParser, default: str = "") -> None:
    about = f"take the lock that `jaxlock init` made there{default}"
    parser.add_argument("--project", metavar="DIR", help=about)


def sources(args: Namespace) -> "Sources":
    from jaxlock.registry.sources import configured

    return configured(args.index_url, args.channel, args.proxy, args.cert)


def identify(record: "Record") -> dict[str, object]:
    """Return the fields by which every JSON report names a lock."""
    return {"line": record.line, "target": record.target, "record": record.digest}


def show(args: Namespace, data: object, text: str) -> None:
    print(json.dumps(data, indent=2) if args.json else text, flush=True)
