"""Time `explain` and `doctor` against the imports that they should not be slower than."""

import argparse
import os
import statistics
import sys
from pathlib import Path

from jaxlock._util import process
from jaxlock._util.cache import scratch_dir
from jaxlock.diagnosis.pasted import LIMIT
from jaxlock.errors import JaxlockError, handled
from scripts import ROOT
from scripts.benchmarks.doctor_lines import JAXLOCK, install
from scripts.docs import figures

_FIVE = "import jax, flax.linen, optax, haiku, orbax.checkpoint"
_FAILS = "import jax; jax.jit(lambda x: jax.tree_map(abs, x))(1.0)"
# A child's peak memory starts at its parent's, so a small process starts the command.
_TIMER = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, n, os.devnull, os.O_WRONLY, 0) for n in (1, 2)]
start = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, used = os.wait4(child, 0)
clock = time.perf_counter() - start
print(os.waitstatus_to_exitcode(status), clock, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def measured(command: list[str | Path], status: int) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU with its children, and the peak memory in MB."""
    variables = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    said = process.run([sys.executable, "-S", "-c", _TIMER, *command], env=variables).output
    ended, clock, cpu, memory = map(float, said.split())
    if ended != status:
        raise JaxlockError(f"{' '.join(map(str, command))} did not exit with {status}")
    return clock, cpu, memory / 1000


def write_log(path: Path, size: int, traceback: str) -> None:
    """A training run that prints the traceback once a megabyte."""
    with path.open("w") as file:
        while file.tell() < size:
            steps = range(file.tell(), file.tell() + 10_000)
            file.writelines(f"[rank0]: step {n:>12} loss {1 / (n + 1):<70}\n" for n in steps)
            file.write(traceback)


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run diagnosis-speed", description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    with scratch_dir() as folder:
        python = install(folder / "env", "current", "cpu").python
        traceback = process.run([python, "-c", _FAILS], check=False).output
        (folder / "error").write_text(traceback)
        write_log(folder / "10", 10**7, traceback)
        write_log(folder / "100", 10**8, traceback)
        (folder / "binary").write_bytes(python.resolve().read_bytes())
        with (folder / "huge").open("wb") as file:
            file.truncate(LIMIT + 1)
        commands: dict[str, tuple[list[str | Path], int]] = {
            "`import jax`": ([python, "-c", "import jax"], 0),
            "`explain`, one traceback": ([*JAXLOCK, "explain", folder / "error"], 1),
            "`explain`, a log of 10 MB": ([*JAXLOCK, "explain", folder / "10"], 1),
            "`explain`, a log of 100 MB": ([*JAXLOCK, "explain", folder / "100"], 1),
            "`explain` refuses a log past the limit": ([*JAXLOCK, "explain", folder / "huge"], 2),
            "`explain` refuses a binary": ([*JAXLOCK, "explain", folder / "binary"], 2),
            f"`{_FIVE}`": ([python, "-c", _FIVE], 0),
            "`doctor` on the current line": ([*JAXLOCK, "doctor", "--python", python], 0),
        }
        # They take turns, so that other work on the machine weighs on all alike.
        rounds = [{k: measured(*v) for k, v in commands.items()} for _ in range(repeats + 1)][1:]
    rows = []
    for name in commands:
        clock, cpu, memory = map(statistics.median, zip(*(x[name] for x in rounds), strict=True))
        rows.append([name, f"{clock:.2f} s", f"{cpu:.2f} s", f"{memory:.0f} MB"])
    head = [f"Median of {repeats}, interleaved", "Time", "CPU time", "Peak memory"]
    figures.store(ROOT, "diagnosis-speed", parser.prog, head, rows)
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
