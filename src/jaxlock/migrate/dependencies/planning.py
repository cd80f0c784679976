"""Decides where the dependencies move before anything is locked: by the tables, then the index."""

from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from jaxlock import platforms
from jaxlock.any_release import ReleaseCatalog
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.migrate.dependencies import nearest, releases, tables
from jaxlock.migrate.dependencies.inventory import Inventory
from jaxlock.migrate.dependencies.plan import Move, Plan
from jaxlock.project.rank.ranking import caps
from jaxlock.project.read import well_known
from jaxlock.project.solve import pythons
from jaxlock.project.store.state import Project
from jaxlock.requirement import Requirement, parse


def possible_pythons(inventory: Inventory, chosen: str | None) -> list[str]:
    """Return the Python that the line and the user's files suggest, and then the older ones.

    Where the files allow none that the line has, they will be edited, and any is possible.
    """
    line = inventory.line
    every = pythons.possible(line)
    if chosen and chosen in every:
        return [chosen]
    bounds = [each for each in inventory.of("python") if each.role == "required"]
    bounds = [each for each in bounds if any(pythons.suits(each, x) for x in every)]
    usual, _ = pythons.choose(line, bounds, None)
    older = (x for x in pythons.allowed(line, bounds) if Version(x) < Version(usual))
    return [usual, *sorted(older, key=Version, reverse=True)]


def on_python(plan: Plan, inventory: Inventory, possible: list[str]) -> Plan:
    """Return the plan with a Python that has the modules which the user's own code imports."""
    usual = possible[0]
    for module in sorted(well_known.ONCE_IN_PYTHON - releases.SUPPLIERS.keys()):
        if module in inventory.imports and releases.is_lacking(module, usual):
            having = [x for x in possible if not releases.is_lacking(module, x)]
            if having and (file := inventory.importing_at_once(module)):
                plan = plan.on_python(usual := having[0], f"since {file} imports {module}")
    stated = inventory.of("python")
    is_told = any(each.file == ".python-version" for each in stated)
    if not plan.python and (is_told or not all(pythons.suits(x, usual) for x in stated)):
        plan = plan.on_python(usual, f"for {stated[0].place}")
    return plan


def for_own_imports(inventory: Inventory, python: str) -> Iterator[tuple[str, Move]]:
    """Yield setuptools, if the code imports one of its modules that every environment once had."""
    for module in ("distutils", "pkg_resources"):
        is_open = inventory.main and not inventory.is_declared("setuptools")
        if is_open and (file := inventory.importing_at_once(module)):
            supplier = parse(releases.SUPPLIERS[module][0], "")
            if releases.is_lacking(module, python):
                yield supplier.package, Move(f"{file} imports {module}.", "", supplier.specifier)


def as_locked(plan: Plan, inventory: Inventory, old: Project) -> Plan:
    """Return the plan for a project that is on the line already, where its lock has decided.

    A pin that the lock meets stays, and one that the lock had to relax moves to its version.
    """
    locked, moves = old.versions(platforms.current()), dict(plan.moves)
    patched = {patch.name for patch in old.patches}
    relaxed = {each.text for each in old.state.wanted if each.note}
    for each in (x for x in inventory.main if x.name in locked and not x.is_lines_own):
        name, version = each.package, locked[each.package]
        is_replaced = name in moves and moves[name].replacement and name not in patched
        if each.allows(version) and not is_replaced:
            moves.pop(name, None)
        elif each.text in relaxed and not is_replaced:
            moves[name] = Move("The lock had to relax its pin.", version)
    return replace(plan, moves=moves)


def not_judged(plan: Plan, inventory: Inventory) -> list[Requirement]:
    """Return the requirements on the index that nothing has judged yet, as the plan has them."""
    found = []
    for name, each in inventory.packages.items():
        move = plan.moves.get(name)
        if name not in plan.judged and not each.address and not (move and move.replacement):
            is_moved = move and move.version and not each.allows(move.version)
            found.append(
                replace(each, specifier=f"=={move.version}") if move and is_moved else each
            )
    return found


def by_importing(plan: Plan, inventory: Inventory, index: PackageIndex) -> tuple[Plan, list[str]]:
    """Return the plan with each pinned library that is built on JAX at a release that imports."""
    line, asked = inventory.line, []
    for name, each in inventory.packages.items():
        is_own = name in line.first.versions or each.is_lines_own
        has_other = tables.replacement(name, line.line)
        is_settled = name in plan.judged and name not in plan.moves
        if caps(each) and not (is_own or has_other or is_settled or each.address):
            asked.append(each)
    if not asked:
        return plan, []
    record = ReleaseCatalog.using(index.sources).record(line.line, "cpu")
    return nearest.search(plan, asked, record, index)


def by_the_index(
    plan: Plan, inventory: Inventory, index: PackageIndex, possible: list[str]
) -> Plan:
    """Return the plan with all other requirements judged, on the Python that saves most pins."""
    judge, waiting = releases.Releases(inventory, index), not_judged(plan, inventory)
    usual = plan.python or possible[0]
    own = [
        x for x in waiting if inventory.is_declared(x.package) and not tables.is_on_jax(x.package)
    ]
    older = (x for x in possible if Version(x) < Version(usual))
    saving = {python: judge.saved_by(python, usual, own) for python in older}
    best = max(saving, key=lambda python: len(saving[python]), default=usual)
    if saving.get(best):
        plan = plan.on_python(best, f"since {judge.obstacle_on(saving[best][0], usual)}")
    return judge.judge(plan, waiting, plan.python or usual)
