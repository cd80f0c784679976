"""Time `jaxlock migrate` beside the scan of `jaxlock init`, and write the figure."""

import argparse
import sys
from pathlib import Path

from jaxlock._util import files
from jaxlock._util.cache import scratch_dir
from jaxlock.errors import handled
from jaxlock.migrate.migration import MigrationOptions, migrate
from jaxlock.migrate.scope import Scope
from jaxlock.registry import sources
from jaxlock.rewrite import line_index
from scripts import ROOT
from scripts.benchmarks import scan_speed
from scripts.docs import figures

_RUNS = 3
_OLD = """
from jax.ops import index, index_update
def old_style(x: jax.numpy.DeviceArray, tree):
    return jax.tree_map(abs, tree), index_update(x, index[1:], jax.numpy.clip(x, a_min=0))
"""


def _fill(root: Path, lines: int, is_one_file: bool) -> None:
    """With the scan's own input, and failing uses in every file of it."""
    scan_speed.fill(root, lines)
    texts = {path: path.read_text() + _OLD for path in root.rglob("*.py")}
    for path, text in texts.items():
        files.write_text(path, "" if is_one_file else text)
    if is_one_file:
        files.write_text(root / "all.py", "".join(texts.values()))


def _migrate(root: Path) -> None:
    line_index.load.cache_clear()
    assert migrate(Scope([root]), MigrationOptions(), sources.configured()).diff


def main() -> int:
    argparse.ArgumentParser(prog="pixi run migrate-speed", description=__doc__).parse_args()
    rows = []
    for is_one_file in (False, True):
        for lines in (25_000, 100_000, 200_000):
            with scratch_dir() as root:
                _fill(root, lines, is_one_file)
                both = (scan_speed.scan, _migrate)
                runs = [[scan_speed.seconds(work, root) for work in both] for _ in range(_RUNS)]
            scan, ours = map(min, zip(*runs, strict=True))
            times = f"{scan:.2f} s", f"{ours:.2f} s", f"{ours / scan:.2f}"
            shape = "in one file" if is_one_file else "in small files"
            rows.append([f"{lines:,} {shape}", *times, f"{ours / lines * 1e6:.0f} µs"])
    head = ["Lines", "The scan, CPU time", "`migrate`, CPU time", "Ratio", "`migrate`, per line"]
    figures.store(ROOT, "migrate-speed", "pixi run migrate-speed", head, rows)
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
