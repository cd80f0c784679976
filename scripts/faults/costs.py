"""Times ordinary programs with each fix and without it, and writes the figure."""

import json
import os
import statistics
from pathlib import Path

from jaxlock.any_release import ReleaseCatalog
from jaxlock.environment import isolation
from jaxlock.errors import JaxlockError
from jaxlock.faults import plugin
from jaxlock.faults.ledger import Ledger
from scripts.docs import figures
from scripts.faults import edges, trials

FIGURE = "fix-costs"
_ROUNDS = 5
#: By workload, the seconds to compile and to run.
Times = dict[str, dict[str, float]]


def subjects(known: Ledger, lines: list[str]) -> dict[str, tuple[str, str]]:
    """Return for each fix a fault that it cures, and the newest line that gets it, or release."""
    found = {}
    order = sorted(known.measurements.releases, key=lambda release: release in lines)
    for release in order:
        for name, measured in known.measurements.faults.items():
            if fix := measured.faulty.get(release):
                found[fix] = name, release
    return dict(sorted(found.items()))


def unmeasured(root: Path, known: Ledger) -> list[str]:
    timed = {row[0] for row in figures.rows(root, FIGURE)}
    return [fix for fix in subjects(known, []) if figures.code(fix) not in timed]


def _times(bench: trials.Bench, is_on: bool) -> Times:
    environ = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    variables = {"XLA_FLAGS": "", plugin.FIXES_VARIABLE: str(int(is_on))}
    script = Path(__file__).with_name("workloads.py")
    ran = isolation.run_python(bench.env.python, script, environ=environ, overrides=variables)
    if ran.status:
        raise JaxlockError(f"the workloads fail on jax {bench.versions['jax']}:\n{ran.tail()}")
    return dict(json.loads(ran.output.strip().splitlines()[-1]))


def _ratios(rounds: list[tuple[Times, Times]]) -> dict[str, float]:
    """Return the median ratio of each workload's running time, and of all compilation."""
    ratios = {x: [on[x]["run"] / off[x]["run"] for on, off in rounds] for x in rounds[0][0]}
    totals = ([sum(x["compile"] for x in times.values()) for times in pair] for pair in rounds)
    ratios["Compiling"] = [on / off for on, off in totals]
    return {name: statistics.median(each) for name, each in ratios.items()}


def measure(root: Path, catalog: ReleaseCatalog) -> None:
    known, rows, names = edges.read(root), [], list[str]()
    for fix, (fault, release) in subjects(known, catalog.lines()).items():
        with trials.opened(catalog, release) as bench:
            bench.use_fixes({fault: fix}, known.faults)
            ratios = _ratios([(_times(bench, True), _times(bench, False)) for _ in range(_ROUNDS)])
        rows.append([figures.code(fix), release, *(f"{x:.2f}" for x in ratios.values())])
        names = [*ratios]
    figures.store(root, FIGURE, "pixi run faults --only costs", ["Fix", "On jax", *names], rows)
