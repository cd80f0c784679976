"""Show the lines and targets, and how far each is proven."""

import argparse
from typing import Any

from jaxlock.cli import options

NAME = "list"
_LEGEND = """
ran       the smoke tests passed on the target's own hardware
compiled  loaded, and the real compiler built the tests' programs for chips that were not there
loaded    every accelerator library loads, and the tests pass on simulated CPU devices
locked    solved for this platform, never installed"""


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no arguments of its own."""


def run(args: argparse.Namespace) -> int:
    from jaxlock.catalog import Catalog

    catalog = Catalog()
    lines: list[dict[str, Any]] = []
    for line in catalog.lines():
        targets = {
            target: {
                p: proof.level for p, proof in catalog.evidence(line, target).platforms.items()
            }
            for target in catalog.targets(line)
        }
        python = catalog.record(line, next(iter(targets))).request.python
        lines.append({"name": line, "python": python, "targets": targets})

    columns = list(
        dict.fromkeys(p for x in lines for found in x["targets"].values() for p in found)
    )
    rows = [["line", "python", "target", *columns]] + [
        [line["name"], line["python"], target, *(levels.get(p, "-") for p in columns)]
        for line in lines
        for target, levels in line["targets"].items()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    options.show(args, {"lines": lines}, "\n".join([*table, _LEGEND]))
    return 0
