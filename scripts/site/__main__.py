"""Build the static site from the locks and the measurements. Only --resolve needs a network."""

import argparse
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxlock._util import cache
from jaxlock._util.console import say, size
from jaxlock.errors import UsageError, handled
from jaxlock.registry import sources
from scripts import ROOT
from scripts.image.context import build_wheel
from scripts.site import build, offered, output
from scripts.site.inputs import Inputs
from scripts.site.offers import resolving


def repository_url(option: str | None, variables: Mapping[str, str]) -> str | None:
    """Return the repository's URL, from the option or else from GitHub's variables."""
    url = option
    if url is None and (name := variables.get("GITHUB_REPOSITORY")):
        url = f"{variables.get('GITHUB_SERVER_URL', 'https://github.com')}/{name}"
    if url is None:
        return None
    # It is published as a link, so it may hold neither a login nor markup.
    if not re.fullmatch(r"https://[\w.-]+(:\d+)?(/[\w.-]+)+/?", url, re.ASCII):
        raise UsageError(
            "the repository's URL is not a plain https URL",
            "Give --repository https://HOST/OWNER/NAME, with no login.",
        )
    return url.removesuffix("/")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="pixi run site", description=__doc__)
    about = "a new or empty folder, or an earlier build (default: dist/site)"
    parser.add_argument("--output", metavar="DIR", default=str(ROOT / "dist" / "site"), help=about)
    about = "the repository that the page links to (default: from GITHUB_REPOSITORY, or none)"
    parser.add_argument("--repository", metavar="URL", help=about)
    about = "first ask the index which libraries install, where measured/offers/ is out of date"
    parser.add_argument("--resolve", action="store_true", help=about)
    args = parser.parse_args(arguments)
    if not args.output:
        raise UsageError("the folder's name is empty", "Give one, as in --output dist/site.")
    folder = Path(os.path.realpath(os.path.expanduser(args.output)))
    url = repository_url(args.repository, os.environ)
    output.require_replaceable(folder)
    inputs = Inputs.find(ROOT)
    if args.resolve:
        resolving.refresh(inputs, sources.public())
    if stale := [release for release, own in offered.read(inputs).items() if own is None]:
        say(
            f"warning: the page offers no added library with jax {', '.join(stale)}, "
            "until `pixi run site --resolve` has checked which of them install"
        )
    with cache.scratch_dir() as scratch:
        texts = build.site(inputs, url, build_wheel(scratch))
    output.write(folder, texts)
    total = size(sum(map(len, texts.values())))
    print(f"Wrote {len(texts)} files ({total}). Open {(folder / 'index.html').as_uri()}")
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
