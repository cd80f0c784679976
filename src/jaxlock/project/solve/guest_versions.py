"""Prefers the releases that were measured on a line, for the guests that a project requires."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from jaxlock import measured
from jaxlock.project.solve.draft import Draft
from jaxlock.project.store.state import Choices


def apply(draft: Draft, kept: Collection[str], choices: Choices) -> tuple[Draft, dict[str, str]]:
    """Return the draft with room for those releases and what they bring, and their versions.

    The packages that are `kept` have a version already. A cutoff that the user chose still holds.
    """
    brought, own = dict[str, str](), dict[str, str]()
    required = [each for _, each in draft.active() if each.role == "required"]
    for each in required:
        result = measured.unlocked(each.package, draft.base.line)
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
    if draft.terms.cutoff and not choices.cutoff:
        undated = tuple(dict.fromkeys([*draft.terms.undated, *versions]))
        draft = replace(draft, terms=replace(draft.terms, undated=undated))
    return draft, versions


def remarks(draft: Draft) -> Iterator[str]:
    """Yield what was measured of the releases in a resolved draft."""
    passed = []
    versions = draft.resolution.versions if draft.resolution else {}
    for name, result in measured.others_on(draft.base.line).items():
        if name in versions and versions[name] == result.best:
            passed.append(f"{name} {result.best}")
        elif failure := result.broken.get(versions.get(name, "")):
            yield f"Measured on this line, {name} {versions[name]} {failure.describe()}"
    if passed:
        yield f"Measured to work on this line: {', '.join(passed)}."
