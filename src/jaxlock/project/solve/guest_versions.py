"""Prefers the releases that were measured on a line, for the guests that a project requires."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from jaxlock import measured
from jaxlock.project.settle import Choices, Settlement


def apply(
    plan: Settlement, kept: Collection[str], choices: Choices
) -> tuple[Settlement, dict[str, str]]:
    """Return the settlement with room for those releases and what they bring, and their versions.

    The packages that are `kept` have a version already. A cutoff that the user chose still holds.
    """
    brought, own = dict[str, str](), dict[str, str]()
    required = [each for _, each in plan.active() if each.role == "required"]
    for each in required:
        result = measured.unlocked(each.package, plan.base.line)
        if not result or not result.best or each.address or each.package in kept:
            continue
        # The solver has a step of its own for a package that shares NVIDIA's wheels with JAX.
        if any(name.startswith("nvidia") for name in result.setup.brings):
            continue
        if all(x.allows(result.best) for x in required if x.package == each.package):
            brought |= result.setup.brings
            own[each.package] = result.best
    bounded = {x.package for x in required if not x.allows(brought.get(x.package, "0"))}
    versions = {n: v for n, v in brought.items() if n not in kept and n not in bounded} | own
    if plan.terms.cutoff and not choices.cutoff:
        undated = tuple(dict.fromkeys([*plan.terms.undated, *versions]))
        plan = replace(plan, terms=replace(plan.terms, undated=undated))
    return plan, versions


def failure_of(name: str, version: str, line: str) -> str | None:
    """Return the remark on a release of a guest, if it failed on a line."""
    result = measured.unlocked(name, line) if version else None
    if not result or not (failure := result.broken.get(version)):
        return None
    return f"In jaxlock's tests on this line, {name} {version} {failure.describe()}"


def remarks(plan: Settlement) -> Iterator[str]:
    """Yield what was measured of the releases in a resolved settlement."""
    passed = []
    versions = {n: v for n, v in plan.versions.items() if (n, v) not in plan.repaired}
    for name, result in measured.others_on(plan.base.line).items():
        if name in versions and versions[name] == result.best:
            passed.append(f"{name} {result.best}")
        elif remark := failure_of(name, versions.get(name, ""), plan.base.line):
            yield remark
    if passed:
        yield f"Measured to work on this line: {', '.join(passed)}."
