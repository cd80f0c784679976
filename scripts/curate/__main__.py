"""Make a line or a recipe for a JAX release: solve in its era, test, and hold back what fails."""

import argparse
import datetime
import sys

from jaxlock._util.console import say
from jaxlock.catalog import TARGETS, full_target
from jaxlock.errors import JaxlockError, UsageError, handled
from scripts import ROOT, curate, lock
from scripts.curate import promotion, recipes
from scripts.curate.draft import draft
from scripts.pipeline import line_file, refusals
from scripts.pipeline.repository import Repository


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run curate", description=__doc__)
    parser.add_argument("jax", metavar="JAX_VERSION", nargs="?")
    about = "make a recipe, and not a line; with no version, one for each release that lacks it"
    parser.add_argument("--recipe", action="store_true", help=about)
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
    about = "let a new release become the current line though it lacks a target or fails a test"
    parser.add_argument("--accept-losses", action="store_true", help=about)
    args = parser.parse_args()
    if args.target and not args.dry_run:
        raise UsageError("a line has every target that it can", "Add --dry-run, or drop --target.")
    if args.recipe and (args.cutoff or args.dry_run):
        raise UsageError("--cutoff and --dry-run are for a line", "Drop them, or --recipe.")
    if not (args.jax or args.recipe):
        raise UsageError("there is no release to curate", "Give one, as in `curate 0.6.2`.")
    lock.use_own_pixi()
    repository = Repository(ROOT)
    if args.recipe:
        wanted = [args.jax] if args.jax else recipes.missing(repository)
        return recipes.curate_each(repository, wanted).finish()
    first = draft(repository.envs, args.jax, args.cutoff, args.target)
    line, records, refused = curate.curated(repository, args.jax, first, afresh=bool(args.cutoff))
    if args.dry_run:
        for target, names in refused.items():
            say(refusals.describe(f"{args.jax} {target}", names))
    elif not args.accept_losses and (lost := promotion.losses(repository, args.jax, line, refused)):
        raise JaxlockError(
            f"jax {args.jax} would become the current line, and take something from its users:\n  "
            + "\n  ".join(lost),
            "Give it a recipe with --recipe, or add --accept-losses.",
        )
    else:
        curate.publish(repository, args.jax, line, records, refused)
    print(line_file.dumps(line), end="")
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
