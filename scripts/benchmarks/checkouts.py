"""Public repositories that someone has checked out into one folder. They are never changed."""

import contextlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxlock._util import files, process
from jaxlock._util.cache import name_for, scratch_dir
from jaxlock.errors import JaxlockError, UsageError
from scripts.benchmarks.timing import JAXLOCK


def require(checkout: Path, repository: str, commit: str) -> Path:
    """Return the checkout, after making sure that it is at this commit."""
    tip = f"Check out {repository} at {commit} as {checkout}."
    if not checkout.is_dir():
        raise UsageError(f"there is no checkout of {checkout.name}", tip)
    found = process.run(["git", "rev-parse", "HEAD"], cwd=checkout).output
    if not found.startswith(commit):
        raise UsageError(f"{checkout} is at commit {found[:7]}", tip)
    return checkout


def digest(folder: Path) -> str:
    """Return a digest of a folder's files, under which results that depend on them are cached."""
    paths = (x for x in sorted(folder.rglob("*")) if x.is_file() and x.suffix != ".pyc")
    return name_for(*((path.relative_to(folder), files.sha256(path)) for path in paths))


@contextlib.contextmanager
def copy_of(checkout: Path) -> Iterator[Path]:
    if not checkout.is_dir():
        raise UsageError(f"there is no folder {checkout}", "Check the repository out there.")
    with scratch_dir() as scratch:
        no_git = shutil.ignore_patterns(".git")
        yield shutil.copytree(checkout, scratch / checkout.name, symlinks=True, ignore=no_git)


def title(checkout: Path) -> str:
    """Return its name and commit."""
    commit = process.run(["git", "rev-parse", "--short=7", "HEAD"], cwd=checkout).output.strip()
    return f"{checkout.name} ({commit})"


def run_migrate(root: Path, log: Path, *flags: str) -> process.Finished:
    """Run `migrate --write --json`, with its standard error in the log."""
    with log.open("wb") as errors:
        command = [*JAXLOCK, "migrate", "--write", "--json", *flags]
        return process.run(command, cwd=root, check=False, stderr=errors)


def migrate(root: Path) -> dict[str, Any]:
    """Run `migrate --write`, and return its report."""
    ran = run_migrate(root, log := root.parent / "errors")
    if not ran.output:
        raise JaxlockError(f"migrate failed on {root.name}:\n{log.read_text()}")
    return dict(json.loads(ran.output))
