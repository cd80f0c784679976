"""Train or test public repositories after `migrate --write`, and write the figure."""

import argparse
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from jaxlock._util import process
from jaxlock._util.console import say
from jaxlock.errors import handled
from jaxlock.project.store import FOLDER
from scripts import ROOT
from scripts.benchmarks import checkouts
from scripts.benchmarks.timing import JAXLOCK
from scripts.docs import figures

#: These call a repository's own training loop for a few seeded steps, and print its loss.
_SAT = """import logging, numpy
from jraph.examples import sat
logging.basicConfig(level=logging.INFO)
numpy.random.seed(0)
sat.train(1)"""
_DQN = """import jax
from purejaxrl import dqn
whole = dqn.make_train
dqn.make_train = lambda config: whole(config | {"TOTAL_TIMESTEPS": 12000})
jax.block_until_ready = lambda out: print("loss", out["metrics"]["loss"].max(axis=1))
dqn.main()"""
_FLOW = """import json, numpy
cells = json.load(open("nf-tutorial-jax.ipynb"))["cells"]
code = "\\n".join("".join(each["source"]) for each in cells if each["cell_type"] == "code")
code = code.replace("X, y = noisy_moons", "numpy.random.seed(0); X = numpy.random.rand(2000, 2)")
exec(code.partition("from matplotlib import animation")[0].replace("int(1e4)", "20"))
print("loss", loss(ps, X))"""
_CARTPOLE = (
    "env XLA_FLAGS=--xla_force_host_platform_device_count=2 python examples/train_cartpole.py "
    "--easy --max-iter 6 --log-interval 1 --n-repeats 2 --num-tests 4 --pop-size 16"
)


class Trial(NamedTuple):
    name: str
    init: str
    command: str
    """Must fail on the current line with the code as it was."""
    training: str | None = None
    """For `--check`."""


def _python(program: str) -> str:
    return shlex.join(["python", "-c", program])


_TRIALS = (
    Trial("evojax", "--line 0.4.38", _CARTPOLE, _CARTPOLE),
    Trial("nf-jax", "", _python(_FLOW), _python(_FLOW)),
    Trial("purejaxrl", "--line 0.4.38", "python purejaxrl/dqn.py", _python(_DQN)),
    Trial(
        "jraph",
        "--line 0.4.38 --with pytest --with frozendict",
        "python -m pytest -qx jraph/_src",
        _python(_SAT),
    ),
    Trial(
        "multinerf", "--line 0.4.25 --with pytest", "python -m pytest -qx tests/ref_utils_test.py"
    ),
    Trial("trajax", "--with pytest --with frozendict --with six", "python -m pytest -qx tests"),
)


def _run(root: Path, command: str) -> str:
    """Run it in the project, with no network, and return how it ends."""
    process.run([*JAXLOCK, "run", "python", "-c", "pass"], cwd=root)
    isolated = [*JAXLOCK, "run", "unshare", "-rn", *shlex.split(command)]
    ran = process.run(isolated, cwd=root, check=False)
    say(ran.tail(4))
    if ran.status:
        return "fails"
    return ran.tail(1).partition(" in ")[0].split(",")[0] if "pytest" in command else "trains"


def _row(folder: Path, trial: Trial) -> list[str]:
    say(f"Trying {trial.name}")
    with checkouts.copy_of(checkout := folder / trial.name) as root:
        process.run([*JAXLOCK, "init", *trial.init.split()], cwd=root)
        check = ["--check", f"unshare -rn {trial.training}"] if trial.training else []
        report = checkouts.migrate(root, "--keep-numbers", *check)
        numbers = report["check"]["messages"][0] if check else ""
        if not report["written"]:
            report = checkouts.migrate(root, "--keep-numbers")
        after = _run(root, trial.command)
        for name in {*report["written"]} - {FOLDER}:
            if name.endswith((".py", ".ipynb")):
                shutil.copyfile(checkout / name, root / name)
        before = _run(root, trial.command)
    title, edits = checkouts.title(checkout), str(len(report["edits"]))
    return [title, report["origin"], edits, before, after, numbers]


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run migrate-trials", description=__doc__)
    about = f"has a checkout of each of {', '.join(each.name for each in _TRIALS)}"
    parser.add_argument("folder", type=Path, metavar="FOLDER", help=about)
    folder = parser.parse_args().folder
    rows = [_row(folder, each) for each in _TRIALS]
    head = ["Repository", "From line", "Edits", "Old code", "After `--write`", "`--check`"]
    figures.store(ROOT, "migrate-trials", "pixi run migrate-trials FOLDER", head, rows)
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
