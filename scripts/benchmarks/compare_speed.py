"""Time `jaxlock compare` on a transformer against two plain runs, and write the figure.

It reads /proc and the disk's free space, so run it on an idle Linux machine.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import statistics
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

from jaxlock._util import files, process
from jaxlock._util.cache import scratch_dir
from jaxlock._util.console import say
from jaxlock.environment.isolation import without_network
from jaxlock.errors import JaxlockError, handled
from scripts import ROOT, derived_files
from scripts.benchmarks.compare_scoring import PROGRAMS, compare_command
from scripts.benchmarks.timing import JAXLOCK, Command
from scripts.docs import figures
from scripts.pipeline.repository import Repository

LINES = ("0.10.2", "0.12.1")
STEPS = (1, 5, 10)
HEAD = (
    "Steps",
    "Two plain runs",
    "`compare`",
    "Time ratio",
    "Each further step",
    "Memory of one plain run",
    "Memory of `compare`",
    "Memory ratio",
    "Disk",
)
_SAMPLE_SECONDS = 0.1


class Cost(NamedTuple):
    seconds: float
    memory: float
    """The most resident bytes of all of the command's processes together."""
    disk: float
    """The most bytes by which the disk was fuller than at the start."""


def _descendants() -> Iterator[dict[str, int]]:
    """Yield the numbers in /proc/PID/status of each process below this one."""
    children: dict[int, list[dict[str, int]]] = {}
    for path in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):  # it has ended
            found = re.findall(rb"^(Pid|PPid|VmRSS|VmHWM):\s+(\d+)", path.read_bytes(), re.M)
            status = {name.decode(): int(number) for name, number in found}
            children.setdefault(status["PPid"], []).append(status)
    parents = [os.getpid()]
    while parents:
        for status in children.get(parents.pop(), []):
            parents.append(status["Pid"])
            yield status


def _resident_bytes() -> int:
    """Return the processes' sum, or one's own record if a peak between two samples was higher."""
    statuses = [*_descendants()]
    together = sum(status.get("VmRSS", 0) for status in statuses)
    return 1024 * max([together, *(status.get("VmHWM", 0) for status in statuses)])


def measured(command: Command, folder: Path) -> tuple[Cost, str]:
    """Run a command that must succeed, and return its cost and its standard output."""
    variables = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    os.sync()  # or this run would pay for the writes of the one before
    free, memory, disk = shutil.disk_usage(folder).free, 0, 0
    with (log := folder.parent / "errors").open("wb") as errors, ThreadPoolExecutor(1) as pool:
        started = time.perf_counter()
        running = pool.submit(
            process.run, command, env=variables, cwd=folder, check=False, stderr=errors
        )
        while wait([running], _SAMPLE_SECONDS).not_done:
            memory = max(memory, _resident_bytes())
            disk = max(disk, free - shutil.disk_usage(folder).free)
        seconds = time.perf_counter() - started
    if (ran := running.result()).status:
        raise JaxlockError(f"the command exited with {ran.status}:\n{log.read_text()}{ran.output}")
    return Cost(seconds, memory, disk), ran.output


def _plain(steps: int, folder: Path) -> Cost:
    """Return the time of both lines' runs together, and the memory of the larger."""
    pythons = (str(folder.parent / line / "bin" / "python") for line in LINES)
    commands = ([*without_network(), python, "transformer.py", str(steps)] for python in pythons)
    costs = [measured(command, folder)[0] for command in commands]
    return Cost(sum(cost.seconds for cost in costs), max(cost.memory for cost in costs), 0)


def _compared(steps: int, folder: Path) -> Cost:
    cost, output = measured(compare_command(LINES, f"python transformer.py {steps}"), folder)
    if not json.loads(output)["same"]:  # a comparison that stopped early would look fast
        raise JaxlockError(f"compare did not find the whole program the same:\n{output}")
    return cost


def _median(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def rows(costs: Mapping[int, tuple[Cost, Cost]]) -> list[list[str]]:
    """Return a row for each number of steps, from the costs of the plain runs and of compare."""
    table = []
    before: tuple[int, float] | None = None
    for steps, (plain, compared) in costs.items():
        further = (compared.seconds - before[1]) / (steps - before[0]) if before else None
        table.append(
            [
                str(steps),
                f"{plain.seconds:.1f} s",
                f"{compared.seconds:.1f} s",
                f"{compared.seconds / plain.seconds:.2f}",
                "" if further is None else f"{further:.1f} s",
                f"{plain.memory / 1e9:.2f} GB",
                f"{compared.memory / 1e9:.2f} GB",
                f"{compared.memory / plain.memory:.2f}",
                f"{compared.disk / 1e9:.1f} GB",
            ]
        )
        before = steps, compared.seconds
    return table


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run compare-speed", description=__doc__)
    about = "each figure is the median of this many runs (default: 3)"
    parser.add_argument("--runs", type=int, choices=range(1, 10), default=3, help=about)
    runs, costs = parser.parse_args().runs, {}
    with scratch_dir() as scratch:
        folder = scratch / "program"
        program = files.read_text(PROGRAMS / "speed" / "transformer.py")
        files.write_text(folder / "transformer.py", program)
        say("Installing both lines, and filling the caches of downloads and bytecode")
        for line in LINES:
            process.run([*JAXLOCK, "install", scratch / line, "--line", line, "--target", "cpu"])
        _plain(1, folder)
        _compared(1, folder)
        for steps in STEPS:
            say(f"Measuring with {steps} as the number of steps")
            pairs = [(_plain(steps, folder), _compared(steps, folder)) for _ in range(runs)]
            costs[steps] = _median(x for x, _ in pairs), _median(x for _, x in pairs)
    command = f"pixi run compare-speed --runs {runs}"
    figures.store(ROOT, "compare-speed", command, HEAD, rows(costs))
    derived_files.write(Repository(ROOT))
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
