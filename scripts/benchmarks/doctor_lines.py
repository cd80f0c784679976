"""Install each line, run `doctor` on it, and write the figure. Any error is a failure."""

import argparse
import sys
from pathlib import Path

from jaxlock import environment, hardware
from jaxlock._util import process
from jaxlock._util.cache import scratch_dir
from jaxlock._util.console import say
from jaxlock.catalog import Catalog
from jaxlock.diagnosis import doctor, finding, stack
from jaxlock.errors import handled
from scripts import ROOT
from scripts.docs import figures

JAXLOCK = (sys.executable, "-m", "jaxlock")


def install(prefix: Path, line: str, target: str) -> environment.Environment:
    process.run([*JAXLOCK, "install", prefix, "--line", line, "--target", target])
    return environment.inspect(prefix)


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run doctor-lines", description=__doc__)
    parser.add_argument("also", nargs="*", metavar="LINE/TARGET", help="more than each line's cpu")
    also = parser.parse_args().also
    rows, status = [], 0
    for name in [*(f"{line}/cpu" for line in Catalog().lines()), *also]:
        line, _, target = name.partition("/")
        with scratch_dir() as folder:
            env = install(folder / "env", line, target)
            found = doctor.examine(stack.of_environment(env), hardware.detect(), 300).findings
        say("\n".join([name, *(each.text() for each in found)]))
        errors = sum(each.severity == "error" for each in found)
        rows.append([line, target, str(errors), str(len(found) - errors)])
        status |= finding.status(found)
    command = " ".join([parser.prog, *also])
    figures.store(ROOT, "diagnosis-lines", command, ["Line", "Target", "Errors", "Warnings"], rows)
    return status


if __name__ == "__main__":
    sys.exit(handled(main))
