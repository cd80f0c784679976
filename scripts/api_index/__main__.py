"""Add the releases that the API index lacks, and run any new or edited probe of behaviour.

The package `jaxlib` stands for the index of XLA's flags.
"""

import argparse
import gc
import sys

from jaxlock.errors import handled
from scripts import ROOT
from scripts.api_index import flags
from scripts.api_index.build import OLDEST, update

_PACKAGES = [*OLDEST, "jaxlib"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run index", description=__doc__)
    parser.add_argument("package", nargs="?", choices=_PACKAGES, help="default: all")
    parser.add_argument("versions", nargs="*", help="add only these, even if the index has them")
    args = parser.parse_args()
    gc.set_threshold(1_000_000)  # syntax trees and surveys are many small objects
    for package in [args.package] if args.package else _PACKAGES:
        if package == "jaxlib":
            added = flags.update(ROOT, args.versions)
        else:
            added = update(ROOT / "measured" / "api", package, args.versions)
        print(f"{package}: added {', '.join(added) or 'nothing'}")
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
