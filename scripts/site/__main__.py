"""Build the static site from the locks and the measurements. It needs no network."""

import argparse
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxlock._util.console import size
from jaxlock.errors import UsageError, handled
from scripts import ROOT
from scripts.site import build, output
from scripts.site.inputs import Inputs


def repository_url(option: str | None, variables: Mapping[str, str]) -> str | None:
    """Return the repository's address, from the option or else from GitHub's variables."""
    url = option
    if url is None and (name := variables.get("GITHUB_REPOSITORY")):
        url = f"{variables.get('GITHUB_SERVER_URL', 'https://github.com')}/{name}"
    if url is None:
        return None
    # It is published inside commands, so it may hold neither a login nor a shell's characters.
    if not re.fullmatch(r"https://[\w.-]+(:\d+)?(/[\w.-]+)+/?", url, re.ASCII):
        raise UsageError(
            "the repository's address is not a plain https URL",
            "Give --repository https://HOST/OWNER/NAME, with no login.",
        )
    return url.removesuffix("/")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="pixi run site", description=__doc__)
    about = "a new or empty folder, or an earlier build (default: dist/site)"
    parser.add_argument("--output", metavar="DIR", default=str(ROOT / "dist" / "site"), help=about)
    about = "where the page's commands get jaxlock (default: from GITHUB_REPOSITORY, or a clone)"
    parser.add_argument("--repository", metavar="URL", help=about)
    args = parser.parse_args(arguments)
    if not args.output:
        raise UsageError("the folder's name is empty", "Give one, as in --output dist/site.")
    folder = Path(os.path.realpath(os.path.expanduser(args.output)))
    url = repository_url(args.repository, os.environ)
    output.require_replaceable(folder)
    texts = build.site(Inputs.find(ROOT), url)
    output.write(folder, texts)
    total = size(sum(map(len, texts.values())))
    print(f"Wrote {len(texts)} files ({total}). Open {(folder / 'index.html').as_uri()}")
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
