"""Three everyday waits, each as a ratio to a baseline that takes turns with it."""

import shutil
import statistics
from collections.abc import Sequence
from pathlib import Path

from jaxlock._util import files
from jaxlock.registry import sources
from scripts.benchmarks.timing import FIRST_STEP, JAXLOCK, Command, timed

HEAD = ("Median of seconds", "jaxlock", "Baseline", "Ratio")
REQUIREMENTS = ("jax", "flax", "optax", "equinox", "einops", "matplotlib", "tqdm")
#: These are short, so each repeat of the benchmark takes several samples.
_SAMPLES = 3

Pairs = list[tuple[float, float]]


def measure(
    work: Path, ours: Sequence[Command], uvs: Sequence[Command], quiet: Command, repeats: int
) -> list[list[str]]:
    """`ours` and `uvs` install into work/env. `quiet` keeps a slow name server out of a command."""
    second, warm, home = Pairs(), Pairs(), work / "ratios"
    for _ in range(repeats):
        files.remove(home)
        home.mkdir()
        _, *pairs = (
            (_to_first_step(ours, home), _to_first_step(uvs, home)) for _ in range(2 + _SAMPLES)
        )
        second, warm = second + pairs[:1], warm + pairs[1:]
    files.write_text(home / "project" / "requirements.txt", "\n".join(REQUIREMENTS))
    files.write_text(home / "project" / "train.py", FIRST_STEP)
    python = work / "python" / "bin" / "python"
    _, *locking = (_locking(home, python, quiet) for _ in range(1 + repeats * _SAMPLES))
    _, *running = (_running(home) for _ in range(1 + repeats * _SAMPLES))
    shutil.rmtree(home)
    return [
        _row("Warm install and first step, beside uv's", warm),
        _row("The same for the second install, which fills the cache of bytecode", second),
        _row("What `run` adds, beside `import jax`", running),
        _row("Warm `init`, beside `uv pip compile --universal --generate-hashes`", locking),
    ]


def _to_first_step(install: Sequence[Command], home: Path) -> float:
    env = home.parent / "env"
    seconds = timed([*install, [env / "bin" / "python", "-c", FIRST_STEP]], home)
    shutil.rmtree(env)
    return seconds


def _locking(home: Path, python: Path, quiet: Command) -> tuple[float, float]:
    files.remove(home / "project" / "jaxlock.d")
    uv: Command = [sources.uv_program(), "pip", "compile", "--universal", "--generate-hashes"]
    ours = timed([[*quiet, *JAXLOCK, "init", "project"]], home)
    return ours, timed([[*quiet, *uv, "--python", python, "project/requirements.txt"]], home)


def _running(home: Path) -> tuple[float, float]:
    through = timed([[*JAXLOCK, "run", "--project", "project", "python", "-c", ""]], home)
    python = next(home.glob("project/.jaxlock/*/bin/python"))
    direct, importing = (timed([[python, "-c", code]], home) for code in ("", "import jax"))
    return through - direct, importing - direct


def _row(what: str, pairs: Pairs) -> list[str]:
    ours, baseline = map(statistics.median, zip(*pairs, strict=True))
    return [what, f"{ours:.3f}", f"{baseline:.3f}", f"{ours / baseline:.2f}"]
