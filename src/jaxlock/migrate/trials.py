"""Tries the edited code on the new line: first its imports, and then the user's check."""

from dataclasses import dataclass

from jaxlock._util import cache
from jaxlock.compare.runs import Side
from jaxlock.errors import JaxlockError
from jaxlock.migrate.check import Check
from jaxlock.migrate.learning import Learning
from jaxlock.migrate.learning.installed import Installed
from jaxlock.migrate.learning.own_imports import OwnImports
from jaxlock.migrate.report import Imported, Skipped
from jaxlock.project.store import FOLDER
from jaxlock.trial.comparison import Baseline
from jaxlock.trial.outcome import Outcome


@dataclass(frozen=True)
class Tried:
    of_packages: dict[str, str]
    """The error of each dependency that still fails."""
    ran: bool
    """Whether the imports or the check passed."""


def try_out(learning: Learning, checking: tuple[Check, Baseline] | None, timeout: float) -> Tried:
    """Fill in the report's `repairs`, `failures`, `imports`, `check` and `compare`."""
    report, sources = learning.own.report, learning.sources
    imported: Outcome | None = None
    with Installed(learning.old, sources) as old, cache.scratch_dir() as scratch:
        imports = OwnImports(learning.own.code, old, timeout, scratch)
        try:
            imported = learning.unblock(imports.run, learning.settle(imports.run))
        except JaxlockError as error:
            why = f"The project's modules could not be imported on both lines: {error}"
            report.unresolved.append(Skipped(FOLDER, why.removesuffix(".")))
        count = len(report.repairs)
        checked = learning.settle(checking[0].run) if checking else None
        if imported and len(report.repairs) > count:
            imported = learning.run(imports.run)
    outcomes = [each for each in (checked, imported) if each]
    report.failures, of_packages = learning.conclude([x for y in outcomes for x in y.failures])
    if imported:
        report.imports = Imported(imported.reach[0], [*imports.not_judged.values()])
    if checking and checked:
        restored = (x.restore.partition("=") for x in report.behaviour if x.restore and x.kept)
        kept = {name.upper(): value for name, _, value in restored}
        side = Side(learning.env, learning.new.state.variables, learning.own.contents())
        check, baseline = checking
        report.check, report.compare = check.judge(baseline, learning.old, checked.run, side, kept)
    return Tried(of_packages, any(not each.failures for each in outcomes))
