"""Time five installers on one CPU lock, and `run`, `init` and `add`, and write the figures."""

import argparse
import contextlib
import os
import shutil
import statistics
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlock import environment, export, platforms, verify
from jaxlock._util import process
from jaxlock._util.cache import scratch_dir
from jaxlock._util.console import say
from jaxlock.catalog import Catalog
from jaxlock.errors import JaxlockError, UsageError, handled
from jaxlock.registry import sources
from scripts import ROOT, derived_files
from scripts.benchmarks import add_speed, ratios
from scripts.benchmarks.timing import (
    FIRST_STEP,
    JAXLOCK,
    Command,
    timed,
    variables,
    without_lookups,
)
from scripts.docs import figures
from scripts.pipeline import toolbox
from scripts.pipeline.repository import Repository


@dataclass(frozen=True)
class Installer:
    name: str
    prefix: Path
    commands: Sequence[Command]


def installers(work: Path) -> list[Installer]:
    record, tools, env = Catalog().record("current", "cpu"), toolbox.programs(), work / "env"
    for kind, name in (
        ("pixi", "pixi"),
        ("conda-lock", "conda-lock.yml"),
        ("requirements", "r.txt"),
    ):
        export.export(kind, record, work / name, sources.public())
    process.run([*JAXLOCK, "install", work / "python", "--target", "cpu", "--compile"])
    python, uv = work / "python" / "bin" / "python", sources.uv_program()
    pixi = os.environ.get("PIXI_EXE") or ROOT / "scripts" / "pixiw"
    hashed: Command = ["install", "--require-hashes", "-r", work / "r.txt"]
    conda_lock: Command = [tools / "conda-lock", "install", "--conda", tools / "micromamba"]
    return [
        Installer("jaxlock install", env, [[*JAXLOCK, "install", env, "--target", "cpu"]]),
        Installer(
            "pixi install --locked",
            work / "pixi" / ".pixi" / "envs" / "default",
            [[pixi, "install", "--locked", "--manifest-path", work / "pixi"]],
        ),
        Installer("conda-lock install", env, [[*conda_lock, "-p", env, work / "conda-lock.yml"]]),
        Installer("pip", env, [[python, "-m", "venv", env], [env / "bin" / "pip", *hashed]]),
        Installer("uv", env, [[uv, "venv", "-p", python, env], [uv, "pip", *hashed, "-p", env]]),
    ]


def sample(installer: Installer, home: Path) -> list[float]:
    """Seconds: cold install, first step, warm install, first step."""
    seconds = []
    home.mkdir()
    for warm in (False, True):
        times = [timed(installer.commands, home)]
        # One run of under a second is mostly noise.
        while warm and sum(times) < 5:
            shutil.rmtree(installer.prefix)
            times.append(timed(installer.commands, home))
        seconds.append(statistics.median(times))
        seconds.append(timed([[environment.python_in(installer.prefix), "-c", FIRST_STEP]], home))
        env = environment.inspect(installer.prefix)
        if odd := verify.verify(env, Catalog().record("current", "cpu")):
            raise JaxlockError(f"{installer.name} installed something else: {odd[0]}")
        shutil.rmtree(installer.prefix)
    shutil.rmtree(home)
    say(f"{installer.name}: " + ", ".join(f"{each:.2f} s" for each in seconds))
    return seconds


def _resident(pid: int) -> int:
    """Bytes in memory for a process's descendants."""
    total = 0
    with contextlib.suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in listing.read_text().split():
                pages = int(Path(f"/proc/{child}/statm").read_text().split()[1])
                total += pages * os.sysconf("SC_PAGESIZE") + _resident(int(child))
    return total


def peak_memory(work: Path) -> float:
    """Megabytes for a cold CUDA install, with its children, looked at every 20 ms."""
    peak, over = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not over.wait(0.02):
            peak = max(peak, _resident(os.getpid()))

    threading.Thread(target=watch).start()
    command = [*JAXLOCK, "install", str(work / "cuda"), "--target", "cuda"]
    process.run(command, env=variables(work / "home"), abandon=over)
    if not peak:
        raise JaxlockError("this kernel does not list a process's children", "Use another machine.")
    return peak / 1e6


def compare(work: Path, every: list[Installer], quiet: Command, repeats: int) -> None:
    """Time the installers, and store those figures."""
    for each in every[:2]:
        commands = [[*quiet, *command] for command in each.commands]
        every = [*every, Installer(each.name + figures.WITHOUT_DNS, each.prefix, commands)]
    rounds = [[sample(each, work / "home") for each in every] for _ in range(repeats)]
    memory = peak_memory(work)
    samples = [list(zip(*own, strict=True)) for own in zip(*rounds, strict=True)]
    command = f"pixi run benchmark --repeats {repeats}"

    def cell(times: Sequence[float]) -> str:
        return f"{statistics.median(times):.2f} ({min(times):.2f} to {max(times):.2f})"

    head = ["Seconds: median (range)", "Cold install", "First step", "Warm install", "First step"]
    rows = ([i.name, *map(cell, own)] for i, own in zip(every, samples, strict=True))
    figures.store(ROOT, "speed", command, head, rows)
    peak = [["A cold `jaxlock install --target cuda`", f"{memory:.0f} MB"]]
    figures.store(ROOT, "install-memory", command, ["Command", "Peak memory"], peak)


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run benchmark", description=__doc__)
    parser.add_argument("--repeats", type=int, choices=range(1, 21), default=5, metavar="N")
    parser.add_argument("--only", choices=["add", "ratios"], help="measure just this figure")
    args = parser.parse_args()
    if platforms.current() != "linux-64":
        raise UsageError("the other installers are locked for linux-64 only", "Run it there.")
    with scratch_dir() as work:
        every = installers(work)
        quiet = without_lookups(work)
        if args.only != "ratios":
            rows = add_speed.measure(work, quiet)
            figures.store(ROOT, "add-speed", "pixi run benchmark --only add", add_speed.HEAD, rows)
        if args.only != "add":
            rows = ratios.measure(work, every[0].commands, every[4].commands, quiet, args.repeats)
            command = f"pixi run benchmark --only ratios --repeats {args.repeats}"
            figures.store(ROOT, "ratios", command, ratios.HEAD, rows)
        if not args.only:
            compare(work, every, quiet, args.repeats)
    derived_files.write(Repository(ROOT))
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
