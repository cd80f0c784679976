"""Time what the protection adds to a trial in a repository with much data, and write the figure."""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from jaxlock._util import activation, cache, files, process
from jaxlock.catalog import Catalog
from jaxlock.environment import isolation
from jaxlock.errors import JaxlockError, handled
from jaxlock.install import temporary
from jaxlock.registry import sources
from jaxlock.trial.runner import Command, Trials
from scripts import ROOT, derived_files
from scripts.docs import figures
from scripts.pipeline.repository import Repository

_FOLDERS, _FILES_IN_EACH, _BYTES_IN_EACH = 100, 1000, 200_000
_STEP = """
import glob, os, pathlib, sys
import flax.linen, jax, optax
paths = sorted(glob.glob(sys.argv[1]))[: int(sys.argv[2])]
total = sum(len(pathlib.Path(path).read_bytes()) for path in paths)
print(jax.jit(jax.grad(lambda x: x * x))(total / 1e6))
pathlib.Path("model.ckpt").write_bytes(bytes(30_000_000))
"""
_CASES = {
    "Reads the 1,000 files of one folder": ("data/0/*", 1000),
    "Lists all the files, and reads 1,000": ("data/*/*", 1000),
    "Reads all the files": ("data/*/*", _FOLDERS * _FILES_IN_EACH),
}


def _make_repository(root: Path) -> None:
    """The files are sparse, so that the figure needs no 20 GB of disk."""
    files.write_text(root / "train.py", _STEP)
    for folder in (root / "data" / str(number) for number in range(_FOLDERS)):
        folder.mkdir(parents=True)
        for number in range(_FILES_IN_EACH):
            with (folder / f"{number}.npy").open("wb") as file:
                file.truncate(_BYTES_IN_EACH)


def _seconds(action: Callable[[], int]) -> float:
    start = time.perf_counter()
    if action():
        raise JaxlockError("the benchmark's program failed")
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run trial-speed", description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats, rows = parser.parse_args().repeats, []
    record = Catalog().record("current", "cpu")
    with cache.scratch_dir() as root, temporary.installed(record, {}, sources.public()) as env:
        _make_repository(root)
        variables = activation.variables(str(env.prefix)) | isolation.NO_HARDWARE
        variables["PYTHONDONTWRITEBYTECODE"] = "1"
        os.sync()
        for title, (pattern, count) in _CASES.items():
            words = [str(env.python), "train.py", pattern, str(count)]
            trials, bare, tried = Trials(Command(words, root, 1800)), [], []
            for _ in range(repeats):
                bare.append(_seconds(lambda: process.run(words, env=variables, cwd=root).status))  # noqa: B023
                tried.append(_seconds(lambda: trials.run(env).status))  # noqa: B023
            alone, protected = map(statistics.median, (bare, tried))
            rows.append([title, f"{alone:.2f}", f"{protected:.2f}", f"{protected - alone:.2f}"])
    head = ["Median of seconds", "Unprotected", "As a trial", "Added"]
    figures.store(ROOT, "trial-speed", f"pixi run trial-speed --repeats {repeats}", head, rows)
    derived_files.write(Repository(ROOT))
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
