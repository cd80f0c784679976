"""Time the scan of `jaxlock init` beside ast.parse alone, and write the figure."""

import argparse
import ast
import itertools
import sys
import time
from collections.abc import Callable
from pathlib import Path

from jaxlock import api
from jaxlock._util import files
from jaxlock._util.cache import scratch_dir
from jaxlock.errors import handled
from jaxlock.project.read import code, tree
from jaxlock.smoke import suite
from scripts import ROOT
from scripts.docs import figures

_SIZES = {100_000: 3, 1_000_000: 1}  # lines, and the runs to take the best of


def fill(root: Path, lines: int) -> None:
    """Write copies of the smoke tests that use JAX, so that the scan can skip no file."""
    texts = [
        text for p in sorted(suite.FOLDER.rglob("*.py")) if "import jax" in (text := p.read_text())
    ]
    for number, text in enumerate(itertools.cycle(texts)):
        if lines <= 0:
            return
        files.write_text(root / f"package{number // 50}" / f"module{number}.py", text)
        lines -= text.count("\n")


def seconds(work: Callable[[Path], object], root: Path) -> float:
    api.load.cache_clear()
    start = time.process_time()
    work(root)
    return time.process_time() - start


def _parse(root: Path) -> None:
    for path in tree.walk(root):
        ast.parse(path.read_bytes())


def scan(root: Path) -> None:
    code.read(root, [*tree.walk(root)])


def main() -> int:
    argparse.ArgumentParser(prog="pixi run scan-speed", description=__doc__).parse_args()
    rows = []
    for lines, runs in _SIZES.items():
        with scratch_dir() as root:
            fill(root, lines)
            pairs = [(seconds(_parse, root), seconds(scan, root)) for _ in range(runs)]
        parse, ours = map(min, zip(*pairs, strict=True))
        rows.append([f"{lines:,}", f"{parse:.2f} s", f"{ours:.2f} s", f"{ours / parse:.1f}"])
    head = ["Lines", "`ast.parse`, CPU time", "The scan, CPU time", "Ratio"]
    figures.store(ROOT, "scan-speed", "pixi run scan-speed", head, rows)
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
