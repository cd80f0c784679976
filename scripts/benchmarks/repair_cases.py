"""Repair broken environments with `doctor --fix`, and write the figure.

Each environment is rebuilt with uv, so `python3.N` must be on PATH for every Python that the cases
name. Results are kept in the cache until jaxlock or the case changes, so a run resumes.
"""

import argparse
import contextlib
import json
import shutil
import statistics
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jaxlock
from jaxlock import environment
from jaxlock._util import files, process, schema, sealed
from jaxlock._util.cache import cache_dir, name_for, scratch_dir
from jaxlock._util.console import say
from jaxlock.environment import Environment, isolation
from jaxlock.errors import JaxlockError, UsageError, handled
from jaxlock.registry import sources
from jaxlock.resolve import uv
from scripts import ROOT, derived_files
from scripts.benchmarks import checkouts
from scripts.benchmarks.timing import JAXLOCK
from scripts.docs import figures
from scripts.pipeline.repository import Repository

GROUPS = {"open": "Known", "set_aside": "Set aside"}
HEAD = (
    "Environments",
    "Repaired by `doctor --fix`",
    "Repaired by `pip install -U`",
    "Packages that each changes, median",
    "Runs, median and most",
    "Seconds beyond the command's own, median and most",
)
COMMAND = ("unshare", "-rn", "python", "program.py")


@dataclass(frozen=True)
class Case:
    python: str
    asked: tuple[str, ...]
    """What its user would give to `pip install -U`."""
    packages: str
    """Every pin, separated by white space."""
    program: str
    cure: tuple[str, ...] = ()
    """A change that is known to work. Only whether there is one is used."""
    error: str = ""
    """A part of what the program prints as it fails."""
    source: str = ""
    date: str = ""


@dataclass(frozen=True)
class Outcome:
    passes: bool
    """Whether the program then passes, when it is run by the environment's own Python."""
    changes: tuple[str, ...]
    runs: int = 0
    seconds: int = 0
    """Beyond those of the command itself."""


def read_cases(group: str) -> dict[str, Case]:
    path = Path(__file__).with_name(f"repair_{group}.toml")
    return schema.load(dict[str, Case], files.read_toml(path), path)


def _run_program(env: Environment) -> process.Finished:
    return isolation.run_python(env.python, env.prefix.parent / "work" / "program.py", timeout=900)


@contextlib.contextmanager
def rebuilt(case: Case, *more: str) -> Iterator[Environment]:
    """Yield the broken environment. The folder `work` beside it has the program."""
    if not (python := shutil.which(f"python{case.python}")):
        raise UsageError(f"python{case.python} is not on PATH", "Install it, as with conda.")
    with scratch_dir() as folder:
        process.run([python, "-m", "venv", "--without-pip", folder / "env"])
        words = ["pip", "install", "--no-deps", f"--python={folder / 'env'}"]
        uv.run([*words, *case.packages.split(), *more], sources.configured(), check=True)
        files.write_text(folder / "work" / "program.py", case.program)
        yield environment.inspect(folder / "env")


def _outcome(env: Environment, before: Mapping[str, str], **more: int) -> Outcome:
    changed = sorted({name for name, _ in before.items() ^ env.versions().items()})
    moves = (f"{name} {env.versions().get(name, 'removed')}" for name in changed)
    return Outcome(not _run_program(env).status, (*moves,), **more)


def _doctor(env: Environment, saved: Path, *flags: str) -> dict[str, Any]:
    words = [*JAXLOCK, "doctor", "--json", "--restart", "--python", str(env.prefix), *flags]
    with Path(f"{saved}.log").open("wb") as log:
        work = env.prefix.parent / "work"
        ran = process.run([*words, "--", *COMMAND], cwd=work, check=False, stderr=log)
    files.write_text(Path(f"{saved}.json"), ran.output)
    return dict(json.loads(ran.output or "{}").get("repair", {"tried": []}))


def with_doctor(case: Case, saved: Path) -> Outcome:
    saved.parent.mkdir(parents=True, exist_ok=True)
    with rebuilt(case) as env:
        before, start = env.versions(), time.monotonic()
        runs = [x for x in _doctor(env, saved, "--fix")["tried"] if x["outcome"] != "not_run"]
        if runs and runs[0]["outcome"] == "passes":
            raise JaxlockError(f"the program of {saved.name} does not fail", "Correct the case.")
        beyond = time.monotonic() - start - sum(each["microseconds"] for each in runs) / 1e6
        return _outcome(env, before, runs=len(runs), seconds=round(beyond))


def with_pip(case: Case) -> Outcome:
    with rebuilt(case, *["pip"] * ("pip==" not in case.packages)) as env:
        before = env.versions()
        words = ["-m", "pip", "install", "--no-compile", "--upgrade", *case.asked]
        process.run([env.python, *words], check=False)
        return _outcome(env, before)


def _median(values: Sequence[int]) -> str:
    return f"{statistics.median(values):g}" if values else ""


def rows(title: str, results: Sequence[tuple[Case, Outcome, Outcome]]) -> Iterator[list[str]]:
    curable = [pair for case, *pair in results if case.cure]
    ours, pips = ([pair[side] for pair in curable if pair[side].passes] for side in (0, 1))
    sizes = (_median([len(each.changes) for each in side]) for side in (ours, pips))
    runs, seconds = [each.runs for each in ours], [each.seconds for each in ours]
    yield [
        title,
        f"**{len(ours)} of {len(curable)}**",
        f"{len(pips)} of {len(curable)}",
        " and ".join(filter(None, sizes)),
        *(f"{_median(each)}, {max(each, default=0)}" for each in (runs, seconds)),
    ]
    if alike := [ours for case, ours, _ in results if not case.cure]:
        changed = sum(bool(each.changes) for each in alike)
        yield [f"{title} look-alikes", f"{changed} of {len(alike)} changed", "", "", "", ""]


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run repair-cases", description=__doc__)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="try only these, with doctor")
    parser.add_argument("--open-only", action="store_true", help="leave out those set aside")
    args, table = parser.parse_args(), list[list[str]]()
    version, kept = checkouts.digest(Path(jaxlock.__file__).parent), cache_dir() / "repair-cases"
    for group in [*GROUPS][: 1 if args.open_only else None]:
        results = []
        for name, case in read_cases(group).items():
            if args.only and name not in args.only:
                continue
            saved = kept / f"{name}-{name_for(case, version)}"
            ours = sealed.remembered(Outcome, saved, lambda: with_doctor(case, saved))  # noqa: B023
            say(f"{name}: {ours}")
            if not args.only:
                path = kept / f"{name}-pip-{name_for(case)}"
                pips = sealed.remembered(Outcome, path, lambda: with_pip(case))  # noqa: B023
                results.append((case, ours, pips))
        table += rows(GROUPS[group], results)
    if not (args.only or args.open_only):
        figures.store(ROOT, "repair-cases", "pixi run repair-cases", HEAD, table)
        derived_files.write(Repository(ROOT))
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
