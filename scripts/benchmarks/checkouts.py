"""Public repositories that someone has checked out into one folder. They are never changed."""

import contextlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxlock._util import process
from jaxlock._util.cache import scratch_dir
from jaxlock.errors import JaxlockError, UsageError
from scripts.benchmarks.timing import JAXLOCK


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


def migrate(root: Path, *flags: str) -> dict[str, Any]:
    """Run `migrate --write`, and return its report."""
    with (log := root.parent / "errors").open("wb") as errors:
        command = [*JAXLOCK, "migrate", "--write", "--json", *flags]
        ran = process.run(command, cwd=root, check=False, stderr=errors)
    if not ran.output:
        raise JaxlockError(f"migrate failed on {root.name}:\n{log.read_text()}")
    return dict(json.loads(ran.output))
