"""Migrate a copy of each repository in a folder, scan it again, and write the figure."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from jaxlock import api
from jaxlock.catalog import Catalog
from jaxlock.errors import JaxlockError, handled
from jaxlock.project.read import code, tree
from scripts import ROOT
from scripts.benchmarks import checkouts
from scripts.docs import figures


def _scan(root: Path) -> tuple[Counter[tuple[str, int]], int]:
    """Return the places of the uses that fail on the current line, and how much does not parse."""
    found = code.read(root, [*tree.walk(root)])
    current = api.load().bit(Catalog().lines()[0])
    return Counter((x.file, x.line) for x in found.uses if x.failing & current), len(found.unread)


def _counts(checkout: Path) -> list[int]:
    with checkouts.copy_of(checkout) as root:
        before, unread = _scan(root)
        report = checkouts.migrate(root)
        after, unread_after = _scan(root)
        is_settled = not checkouts.migrate(root)["written"]
    listed = {
        (f"{x['file']}, cell {x['cell']}" if x["cell"] else x["file"], x["line"])
        for x in report["remaining"]
    }
    if unlisted := after.keys() - listed:
        raise JaxlockError(f"in {checkout.name}, a scan finds what is not listed: {unlisted}")
    if unread_after > unread or not is_settled:
        raise JaxlockError(f"in {checkout.name}, a file broke or a second run changed one")
    return [before.total(), after.total(), len(report["edits"]), len(report["remaining"])]


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run migrate-survey", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    every = sorted(parser.parse_args().folder.glob("*/"), key=lambda path: path.name.lower())
    counts = {checkouts.title(each): _counts(each) for each in every}
    total = [sum(column) for column in zip(*counts.values(), strict=True)]
    if not any(total):
        raise JaxlockError("no repository there has a failing use", "Name the folder above them.")
    rows = [[name, *map(str, own)] for name, own in counts.items()]
    rows.append(["**All**", *map(str, total)])
    before, after, edits, remaining = total
    by_scan, by_report = 1 - after / max(before, 1), edits / (edits + remaining)
    rows.append(["**Rewritten**", f"{by_scan:.0%}", "", f"{by_report:.0%}", ""])
    head = ["Repository", "Scan, before", "Scan, after", "`edits`", "`remaining`"]
    figures.store(ROOT, "migrate-survey", "pixi run migrate-survey FOLDER", head, rows)
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
