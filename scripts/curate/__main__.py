"""Make a line for a release of JAX: solve at its era's cutoff, test, and hold back what fails."""

import argparse
import datetime
import sys

from jaxlock._util.console import say
from jaxlock.catalog import TARGETS, full_target
from jaxlock.errors import UsageError, handled
from scripts import ROOT, curate, lock
from scripts.curate.draft import draft
from scripts.pipeline import line_file, refusals
from scripts.pipeline.repository import Repository


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run curate", description=__doc__)
    parser.add_argument("jax", metavar="JAX_VERSION")
    parser.add_argument(
        "--cutoff",
        type=datetime.date.fromisoformat,
        metavar="DATE",
        help="start from this day, with no hold (default: the day before the next JAX)",
    )
    parser.add_argument(
        "--target",
        action="append",
        default=[],
        type=full_target,
        choices=TARGETS,
        help="with --dry-run: try only this one beside cpu",
    )
    parser.add_argument("--dry-run", action="store_true", help="print the line, and write nothing")
    args = parser.parse_args()
    if args.target and not args.dry_run:
        raise UsageError("a line has every target that it can", "Add --dry-run, or drop --target.")
    lock.use_own_pixi()
    repository = Repository(ROOT)
    first = draft(repository.envs, args.jax, args.cutoff, args.target)
    line, records, refused = curate.curated(repository, args.jax, first, afresh=bool(args.cutoff))
    if args.dry_run:
        for target, names in refused.items():
            say(refusals.describe(f"{args.jax} {target}", names))
    else:
        curate.publish(repository, args.jax, line, records, refused)
    print(line_file.dumps(line), end="")
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
