"""Run the ledger's programs and the numerical programs on every release, and time the fixes."""

import argparse
import sys

from jaxlock.errors import handled
from scripts import ROOT
from scripts.faults import task
from scripts.pipeline.repository import Repository


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run faults", description=__doc__)
    about = "take just this step, and time the fixes again if it is costs; may be repeated"
    parser.add_argument("--only", action="append", choices=task.STEPS, default=[], help=about)
    about = "run the ledger's programs on these again, though nothing has changed"
    parser.add_argument("releases", nargs="*", metavar="RELEASE", help=about)
    args, repository = parser.parse_args(), Repository(ROOT)
    again = [*map(repository.catalog.line, args.releases)]
    task.measure(repository, args.only, again=again, retime="costs" in args.only)
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
