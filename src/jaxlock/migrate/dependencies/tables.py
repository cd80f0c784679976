"""Judges and moves the dependencies by what jaxlock ships, which needs no network."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxlock import measured
from jaxlock._util.versions import release_of
from jaxlock.catalog import Catalog
from jaxlock.libraries import IN_LINES
from jaxlock.migrate.dependencies import accelerators
from jaxlock.migrate.dependencies.inventory import Inventory
from jaxlock.migrate.dependencies.plan import Judgement, Move, Plan
from jaxlock.project.rank.ranking import caps
from jaxlock.project.read import well_known
from jaxlock.record import INSTALLERS, Record, name_in, normalise
from jaxlock.requirement import Requirement, parse

#: Keras has other backends too, and jaxtyping only names JAX.
_ON_JAX = {*map(well_known.package_of, well_known.BUILT_ON_JAX), "clu", "tfp-nightly"} - {"keras"}


def is_on_jax(package: str) -> bool:
    """Return whether a package is known to be built on JAX, without a look at its metadata."""
    return package in _ON_JAX or ("jax" in package and package != "jaxtyping")


def working(package: str, line: str) -> list[str]:
    """Return the releases of JAX or of a line's library that are known to work, oldest first."""
    own = Catalog().outline(line).first.versions
    if package in ("jax", "jaxlib"):
        return [own.get(package, line)]
    if Catalog().release(line).recipe:  # it has no table, only the versions that were tested
        return [own[package]] if package in own and package in IN_LINES else []
    return found.working if (found := measured.locked(package, line)) else []


def has_old_name(each: Requirement) -> bool:
    """Return whether it pins a library by an earlier name, as `orbax==0.1.7` does."""
    written = re.match(r"([\w.-]+)\s*[=<~]", each.text)
    return bool(written and normalise(written[1]) != each.name and each.name in IN_LINES)


def pinned_version(each: Requirement) -> str | None:
    exact = (x.version for x in SpecifierSet(each.specifier) if x.operator == "==")
    return next((version for version in exact if "*" not in version), None)


def demands(line: Record, packages: Collection[str]) -> list[tuple[str, Requirement]]:
    """Return what JAX and these packages need on a line, directly or not, each after its user."""
    wheels, found = {wheel.name: wheel for wheel in line.first.wheels}, []
    for name in (reached := [*dict.fromkeys(["jax", *packages])]):
        for text in wheels[name].requires if name in wheels else ():
            found.append((name, parse(text, "")))
            reached += {normalise(name_in(text))}.difference(reached)
    return found


def of_the_line(inventory: Inventory) -> Plan:
    """Return the plan for JAX and for the libraries that the line locks."""
    line, moves, judged = inventory.line.line, dict[str, Move](), dict[str, Judgement]()
    for each in inventory.requirements:
        name, good = each.package, working(each.package, line)
        if each.address or not good or name in moves:
            continue
        if has_old_name(each):
            moves[name] = Move(f"The package is now {name}.", measured.best(name, line) or good[-1])
        elif not any(map(each.allows, good)):
            highest = max(release_of(x.version) for x in SpecifierSet(each.specifier))
            nearest = next((x for x in good if Version(x) >= highest), good[-1])
            moves[name] = Move("Its pin allowed no release that is known to work.", nearest)
    for name, each in inventory.packages.items():
        if each.is_lines_own:
            judged[name] = Judgement("works", f"Line {line} decides its version.")
        elif (good := working(name, line)) and not each.address:
            best = measured.best(name, line) or good[-1]
            allowed = [*filter(each.allows, [*good, best])] or [moves[name].version]
            judged[name] = passed(name, allowed[-1], line)
    return Plan(moves, judged)


def passed(name: str, version: str, line: str) -> Judgement:
    reason = f"{name} {version} was measured to work on line {line}."
    return Judgement("works", reason, version, is_on_jax(name))


def failure(name: str, version: str | None, line: str) -> Judgement | None:
    """Return what was measured against a guest's release, or against all if there is no version."""
    if not (results := measured.unlocked(name, line)):
        return None
    if version and (broken := results.broken.get(version)):
        how = f"{version} {broken.describe()}"
    elif results.best or not is_on_jax(name):
        return None
    elif not version or (results.broken and results.verdict(version) != "newer"):
        how = str(results.error)
    else:
        return None
    start = "No release works" if not results.best else "It does not work"
    reason = f"{start} on line {line}. In jaxlock's tests, {how.rstrip('.')}."
    return Judgement("blocks", reason, version, is_on_jax(name))


def with_guests(plan: Plan, inventory: Inventory, may_patch: bool, is_on_line: bool) -> Plan:
    """Return the plan with the guests that are built on JAX at the releases that were measured.

    With `may_patch`, a pin on the last release of a package that has a replacement stays, for a
    patch to be tried first. If the code `is_on_line` already, only what is known to fail moves.
    """
    line, moves, judged = inventory.line.line, dict[str, Move](), dict[str, Judgement]()
    for name, each in inventory.packages.items():
        results = measured.unlocked(name, line)
        if not results or each.address:
            continue
        if results.best and each.allows(results.best):
            judged[name] = passed(name, results.best, line)
        elif not is_on_jax(name):
            continue
        elif results.best:
            pinned = pinned_version(each)
            is_newer = pinned and results.verdict(pinned) == "newer"
            if not (is_on_line or is_newer) or (pinned and results.failure(pinned)):
                why = "Its pin allowed no release that is known to work."
                moves[name], judged[name] = (
                    Move(why, results.best),
                    passed(name, results.best, line),
                )
        elif against := failure(name, pinned_version(each), line):
            waits = may_patch and caps(each) and each.allows(results.latest or "0")
            replaced = replacement(name, line)
            if replaced and (not waits or replaced.replacement in brought(inventory)):
                moves[name] = replaced
                continue
            judged[name] = replace(against, version=results.after)
            if results.after and not each.allows(results.after):
                moves[name] = Move("It moves to its newest release that installs.", results.after)
    return plan.moving(moves).judging(judged)


def replacement(name: str, line: str) -> Move | None:
    if not (found := measured.replacement(name, line)) or not failure(name, None, line):
        return None
    why = f"No release works on line {line}, and {' '.join(found)} was measured to work there."
    return Move(why, found[1], replacement=found[0])


def brought(inventory: Inventory) -> dict[str, str]:
    """Return the packages that come with the guests that the project declares or imports."""
    used = {*(x.package for x in inventory.main), *map(well_known.package_of, inventory.imports)}
    results = (x for name, x in measured.others_on(inventory.line.line).items() if name in used)
    return {name: version for each in results for name, version in each.setup.brings.items()}


def with_the_lines_pins(plan: Plan, inventory: Inventory) -> Plan:
    """Return the plan with older pins on what the line's libraries need at the line's versions.

    Their metadata allows releases that they fail with, such as an old typing-extensions. Where a
    lock is made, the smoke tests decide that, and this step is left out.
    """
    line, moves = inventory.line, {}
    versions = line.first.python_packages
    for user, need in demands(line, [*filter(IN_LINES.__contains__, inventory.packages)]):
        each, version = inventory.packages.get(need.package), versions.get(need.package)
        if each and version and need.package not in plan.judged and user in ("jax", *IN_LINES):
            pinned = pinned_version(each)
            is_older = pinned and Version(pinned) < Version(version)
            if is_older or not (each.allows(version) or pinned):
                moves[each.package] = Move(f"{user} needs it.", version)
    return plan.moving(moves)


def tested_with_the_line(plan: Plan, inventory: Inventory) -> Plan:
    """Return the plan with a judgement of each other package that is at the line's version."""
    versions, judged = inventory.line.first.python_packages, {}
    for name, each in inventory.packages.items():
        version, move = versions.get(name), plan.moves.get(name)
        if not version or name in plan.judged or each.address:
            continue
        if move.version == version if move else each.allows(version):
            reason = f"Line {inventory.line.line} was tested with {name} {version}."
            judged[name] = Judgement("works", reason, version)
    return plan.judging(judged)


def no_longer_brought(inventory: Inventory, origin: str) -> Iterator[tuple[str, Move]]:
    """Yield the imported packages that only came with a library, which has since dropped them."""
    libraries = [each.package for each in inventory.main]
    old = Catalog().outline(origin)
    before = {need.package: user for user, need in demands(old, libraries)}
    now = {need.name for _, need in demands(inventory.line, libraries)}
    for module, file in inventory.imports.items() if libraries else ():
        name = well_known.package_of(module)
        is_gone = name in before and name not in (*now, *libraries, *INSTALLERS)
        if is_gone and name not in brought(inventory):
            yield name, Move(f"{file} imports it, and {before[name]} no longer brings it.", "", "")


def cuda_target(inventory: Inventory) -> str | None:
    """Return the line's CUDA target that the project's own environment asks for."""
    asked = (x for x in map(accelerators.asked_by, inventory.main) if x and x.startswith("cuda"))
    return next((accelerators.target_for(x, inventory.line.line) for x in asked), None)


def beside_cuda(plan: Plan, inventory: Inventory) -> Plan:
    """Return the plan with the guests whose NVIDIA wheels must also suit JAX, such as torch."""
    line, target = inventory.line.line, cuda_target(inventory)
    for name, results in measured.others_on(line, target).items() if target else ():
        each = inventory.packages.get(name)
        if not each or not inventory.is_declared(name) or each.address or "+cpu" in each.text:
            continue
        if results.best:
            why = f"Its NVIDIA wheels must also suit JAX for {target}."
            plan = plan.moving({} if each.allows(results.best) else {name: Move(why, results.best)})
            plan = plan.judging({name: passed(name, results.best, line)})
            continue
        tried = (x for x in Catalog().targets(line) if x.startswith("cuda"))
        others = [x for x in tried if (r := measured.others_on(line, x).get(name)) and r.best]
        way = "".join(f", or move to jax[{other}]" for other in others[:1])
        reason = (
            f"No release on the index has the NVIDIA wheels of JAX for {target} on line {line}."
            f" Take its build for the CPU{way}."
        )
        plan = plan.judging({name: Judgement("blocks", reason, target=target)})
    return plan
