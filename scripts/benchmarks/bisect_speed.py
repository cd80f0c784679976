"""Count the runs of a search over every release, and time what each step adds to the command."""

import argparse
import itertools
import json
import math
import shlex
import statistics
import sys
from pathlib import Path

from jaxlock._util import files, process
from jaxlock._util.cache import scratch_dir
from jaxlock.catalog import Catalog
from jaxlock.environment.isolation import without_network
from jaxlock.errors import handled
from scripts import ROOT, derived_files
from scripts.benchmarks.timing import JAXLOCK
from scripts.docs import figures
from scripts.pipeline.repository import Repository

HEAD = ("Search", "Found", "Runs", "log2(n) + 4", "Runs to separate", "A step adds: median (most)")
#: A title, the code, and the project's requirements. The second ends among the oldest releases.
SEARCHES = (
    ("`jax.tree_map`", "import jax; jax.tree_map", ""),
    ("`jax.ops.index_update`", "import jax.ops; jax.ops.index_update", ""),
    ("`jax.tree_map`, in a project", "import einops, tqdm, jax; jax.tree_map", "einops\ntqdm\n"),
)
#: The first fills the cache of downloads, and the second that of bytecode.
_WARM_UPS = 2


def _search(folder: Path, code: str, releases: list[str]) -> tuple[str, int, list[float]]:
    """Return what was found, the number of releases that ran, and the time before each run."""
    log, clock = folder / "times", "date +%s.%N >> times"
    python = shlex.join([*without_network(), "python", "-c", code])
    command = ["sh", "-c", f"{clock}; {python}; status=$?; {clock}; exit $status"]
    ends = ["--good", releases[-1], "--bad", releases[0], "--allow-write", str(log), "--json"]
    log.unlink(missing_ok=True)
    with (folder / "progress").open("wb") as progress:
        process.run(["sh", "-c", clock], cwd=folder)
        ran = process.run([*JAXLOCK, "bisect", *ends, "--", *command], cwd=folder, stderr=progress)
    report, times = json.loads(ran.output), [*map(float, log.read_text().split())]
    gaps = [start - end for end, start in itertools.islice(itertools.pairwise(times), 0, None, 2)]
    return f"{report['last_good']} to {report['first_bad']}", len(report["tried"]), gaps


def _row(title: str, code: str, requirements: str) -> list[str]:
    releases = Catalog().releases()
    with scratch_dir() as folder:
        if requirements:
            files.write_text(folder / "requirements.txt", requirements)
        *_, (found, runs, gaps) = (_search(folder, code, releases) for _ in range(_WARM_UPS + 1))
    limit = f"{math.log2(len(releases)) + 4:.1f} (n = {len(releases)})"
    added = f"{statistics.median(gaps):.2f} s ({max(gaps):.2f} s)"
    return [title, found, str(runs), limit, str(len(gaps) - runs), added]


def main() -> int:
    argparse.ArgumentParser(prog="pixi run bisect-speed", description=__doc__).parse_args()
    rows = [_row(*search) for search in SEARCHES]
    figures.store(ROOT, "bisect-speed", "pixi run bisect-speed", HEAD, rows)
    derived_files.write(Repository(ROOT))
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
