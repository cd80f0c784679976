"""Run small programs on every line, find the release of each difference, and write the table."""

import argparse
import math
import sys
from pathlib import Path

from jaxlock.errors import UsageError, handled
from scripts import ROOT, derived_files
from scripts.changes import task
from scripts.pipeline.repository import Repository


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run changes", description=__doc__)
    about = "a folder of CPU environments, each named for its release, to use before installing any"
    parser.add_argument("--environments", type=Path, metavar="DIR", help=about)
    about = "after this long, start no line but the newest, and go on to the search"
    parser.add_argument("--minutes", type=float, default=math.inf, metavar="N", help=about)
    args = parser.parse_args()
    folder = args.environments
    if not args.minutes >= 0:
        parser.error("--minutes must be 0 or more")
    if folder and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder", "Leave out --environments to install them.")
    task.measure(ROOT, folder and folder.resolve(), args.minutes * 60)
    repository = Repository(ROOT)
    with repository.writing():
        derived_files.write(repository)
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
