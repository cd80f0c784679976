"""The time that `jaxlock add` takes for a measured guest, with a warm cache."""

import shutil
import statistics
from pathlib import Path

from jaxlock import measured
from jaxlock._util import files
from jaxlock.catalog import Catalog
from jaxlock.errors import JaxlockError
from scripts.benchmarks.timing import JAXLOCK, Command, timed

HEAD = ("Line", "Library", "Newer releases that fail", "To an environment", "To a project")
#: One is the newest release of all, and the others lie behind releases that fail.
CASES = (
    ("current", "equinox"),
    ("0.4.30", "diffrax"),
    ("0.4.23", "numpyro"),
    ("0.4.23", "blackjax"),
)
_SAMPLES = 3


def measure(work: Path, quiet: Command) -> list[list[str]]:
    """`quiet` keeps a slow name server out of a command."""
    rows, home, jaxlock = [], work / "adding", [*quiet, *JAXLOCK]
    for name, library in CASES:
        line = Catalog().record(name, "cpu").line
        result = measured.unlocked(library, line)
        if not result or not result.best:
            raise JaxlockError(f"{library} is not measured on {line}", "Run `pixi run guests`.")
        files.write_text(home / "project" / "requirements.txt", f"jax=={line}\n")
        samples = []
        for _ in range(1 + _SAMPLES):  # the first fills the cache
            timed([[*jaxlock, "install", "env", "--line", line, "--target", "cpu"]], home)
            timed([[*jaxlock, "init", "project"]], home)
            places = ("--python=env", "--project=project")
            samples.append([timed([[*jaxlock, "add", place, library]], home) for place in places])
            files.remove(home / "env")
            files.remove(home / "project" / "jaxlock.d")
        cells = (
            f"{statistics.median(x):.2f} s ({max(x):.2f})" for x in zip(*samples[1:], strict=True)
        )
        rows.append([line, f"{library} {result.best}", str(len(result.failed)), *cells])
    shutil.rmtree(home)
    return rows
