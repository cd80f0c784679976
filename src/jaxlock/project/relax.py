"""Solves a project on a line, giving way as little as it can."""

import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.markers import Marker

from jaxlock import platforms
from jaxlock.project import terms as project_terms
from jaxlock.project.library import Registry
from jaxlock.project.settle import Choices, Settlement
from jaxlock.registry.fetch import in_parallel
from jaxlock.resolver import Conflict, Resolution

_ROLES = ("required", "constraint", "override")


def solve(
    found: Settlement,
    registry: Registry,
    choices: Choices,
    later: Mapping[str, str],
    preferred: Mapping[str, str],
) -> Resolution:
    """Give way one step at a time until the requirements solve. Raises Conflict if none helps."""
    _look_up(found, registry, choices)
    found.terms = replace(found.terms, undated=tuple(dict.fromkeys([*found.terms.undated, *later])))
    while True:
        roles = {
            role: [w.requirement for _, w in found.active() if w.role == role] for role in _ROLES
        }
        found.terms = replace(
            found.terms,
            requirements=tuple(dict.fromkeys(roles["required"])),
            constraints=(*roles["constraint"], *(f"{n}=={v}" for n, v in later.items())),
            overrides=tuple(roles["override"]),
        )
        try:
            found.resolution = project_terms.resolve(
                found.terms, found.base, found.platform, registry.sources, preferred
            )
        except Conflict as conflict:
            named = set(re.findall(r"[a-z0-9][a-z0-9.-]*[a-z0-9]", str(conflict)))
            if named & later.keys() and found.terms.own_libraries:
                later = {name: version for name, version in later.items() if name not in named}
            elif not _give_way(found, str(conflict), named, registry, choices):
                raise
        else:
            break
    found.notes += (f"{n} {v}: its era's release fails on this JAX." for n, v in later.items())
    moved = (f"{n} {new} (not {old})" for n, (old, new) in found.moved().items() if n != "python")
    if listed := ", ".join(moved):
        found.notes.append(f"The project needs other releases than the line's: {listed}.")
    return found.resolution


def _look_up(found: Settlement, registry: Registry, choices: Choices) -> None:
    """What the index alone shows of a requirement: missing, too late, or not for this Python."""
    system = project_terms.system_of(found.base, found.platform, found.terms.python)
    values = platforms.marker_values(found.platform, f"{system.python}.0") | {"extra": ""}
    locked = project_terms.python_packages(found.base.on(found.platform))
    asked = [
        (number, each)
        for number, each in found.active()
        if each.role == "required"
        and not each.address
        and (not each.marker or Marker(each.marker).evaluate(values))
        and not (each.name in locked and each.allows(locked[each.name]))
    ]
    in_parallel(registry.every, [*{each.name for _, each in asked}])
    for number, each in asked:
        name = each.name or ""
        if not (usable := registry.installable(each, system)):
            loose = each.changed(f"No such release has a wheel for Python {system.python}.", "")
            usable = registry.installable(loose, system)
            why = (
                f"It has no wheel for Python {system.python}."
                if registry.every(name)
                else "The index does not have it."
            )
            found.wanted[number] = loose if usable else each.without(why)
        day = datetime.date.fromisoformat(found.terms.cutoff or "9000-01-01")
        if usable and usable[-1].day > day and not choices.cutoff:
            _postpone(found, usable[-1].day, f"for {name} {usable[-1].version}")
        newest = next((release for release in usable if release.day <= day), usable and usable[-1])
        if newest and not newest.wheel_for(system):
            found.terms = replace(found.terms, from_source=(*found.terms.from_source, name))


def _postpone(found: Settlement, day: datetime.date, why: str) -> None:
    found.terms = replace(found.terms, cutoff=str(day) if day < datetime.date.today() else None)
    found.notes = [note for note in found.notes if not note.startswith("Packages up to")]
    found.notes.append(f"Packages up to {found.terms.cutoff or 'today'} are taken, {why}.")


def _give_way(
    found: Settlement, conflict: str, named: set[str], registry: Registry, choices: Choices
) -> bool:
    terms = found.terms
    if sourced := needing_source(conflict, registry, terms.from_source):
        found.terms = replace(terms, from_source=(*terms.from_source, *sourced))
        return True
    if not terms.own_libraries:
        found.terms = replace(terms, own_libraries=True)
        return True
    blamed = [(number, each) for number, each in found.active() if each.name in named]
    # The last that is named is the project's own end of the chain; libraries of JAX give way last.
    blamed.sort(key=lambda x: ("jax" in (x[1].name or ""), -conflict.rfind(x[1].name or "")))
    why = f"It does not solve here: {conflict.partition(', we can conclude')[0][:200].rstrip('.')}."
    for number, each in blamed:
        if each.specifier:
            found.wanted[number] = each.changed(why, "")
            return True
    if terms.cutoff and not choices.cutoff:
        day = datetime.date.fromisoformat(terms.cutoff) + datetime.timedelta(days=365)
        _postpone(found, day, "since earlier ones do not solve")
        return True
    for number, each in blamed:
        if each.name not in found.base.on(found.platform).versions:
            found.wanted[number] = each.without(why)
            return True
    return False


def needing_source(conflict: str, registry: Registry, known: Sequence[str]) -> list[str]:
    """The pure-Python packages that a conflict says have no wheel."""
    pattern = r"([a-z0-9][a-z0-9.-]*)(?:\[\S*\])?(?:[<>=!]\S*)? ha(?:s|ve) no usable wheels"
    names = {
        *re.findall(pattern, conflict),
        *re.findall(r"Wheels are required for `([\w.-]+)`", conflict),
    }
    return sorted(
        name for name in names - {*known} if registry.every(name) and registry.is_pure(name)
    )
