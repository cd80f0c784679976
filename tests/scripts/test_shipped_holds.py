"""Nothing that we ship has a known fault that another version of a package would cure."""

from jaxlock import faults
from jaxlock.any_release import authoring
from jaxlock.faults import ledger
from scripts import ROOT
from scripts.curate import recipes
from scripts.pipeline.repository import Repository


def test_no_line_lacks_a_hold():
    catalog = Repository(ROOT).catalog
    records = (catalog.record(line, x) for line in catalog.lines() for x in catalog.targets(line))
    unheld = [
        (x.title, case.fault.name) for x in records for case in faults.in_record(x) if case.hold
    ]
    assert unheld == [], "add a hold to the line's file, and run `pixi run lock`"


def test_no_recipe_lacks_a_hold():
    assert recipes.lacking_holds(Repository(ROOT)) == [], "run `pixi run curate --recipe`"


def test_holds_name_faults_that_a_hold_cures():
    repository = Repository(ROOT)
    shelf = repository.catalog.shelf
    holders = [*repository.envs.lines.values(), *map(shelf.recipe, shelf.releases())]
    checks = {hold.check for each in holders for hold in each.holds}
    curable = (name for name, fault in ledger.shipped().faults.items() if fault.entry.hold)
    known = {f"{authoring.FAULT_CHECK}[{name}]" for name in curable}
    assert {check for check in checks if check.startswith(authoring.FAULT_CHECK)} <= known
