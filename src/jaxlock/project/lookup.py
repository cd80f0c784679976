"""What the index alone shows of a requirement: missing, too late, or not for this Python."""

import datetime
from collections.abc import Iterable
from dataclasses import replace

from packaging.markers import Marker
from packaging.version import Version

from jaxlock import platforms
from jaxlock.project.library import Registry
from jaxlock.project.settle import Choices, Settlement
from jaxlock.project.terms import python_packages
from jaxlock.project.wanted import Wanted
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.releases import Release

_RECENT = datetime.timedelta(days=180)


def look_up(
    found: Settlement, registry: Registry, choices: Choices, preferred: dict[str, str]
) -> dict[str, str]:
    """Returns each requirement's oldest release that is still of the era, and adds preferences."""
    system, floors = found.system, {}
    values = platforms.marker_values(found.platform, f"{system.python}.0") | {"extra": ""}
    locked = python_packages(found.base.on(found.platform))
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
        usable = registry.installable(each, system) or _instead(found, number, registry, preferred)
        if not usable:
            continue
        _admit(found, each, usable[-1], choices)
        era = [r for r in usable if str(r.day) <= (found.base.request.cutoff or "9")] or usable[-1:]
        if not era[0].wheel_for(system):
            found.terms = replace(found.terms, from_source=(*found.terms.from_source, name))
        if name not in locked and not choices.cutoff:
            floors[name] = _oldest_recent(usable, era[0], preferred.get(name))
    return floors


def _instead(
    found: Settlement, number: int, registry: Registry, preferred: dict[str, str]
) -> list[Release]:
    """Unpin a requirement that has no wheel, or else leave it out."""
    each, python = found.wanted[number], found.system.python
    name, pinned = each.name or "", registry.releases(each)
    found.lacks_wheels |= bool(pinned)
    why = (
        f"No such release has a wheel for Python {python}."
        if pinned
        else "The index has no such release."
    )
    loose = each.changed(why, "")
    if usable := registry.installable(loose, found.system):
        found.wanted[number] = loose
        if pinned and (nearest := after(usable, pinned)):
            preferred.setdefault(name, nearest.version)
    elif registry.every(name):
        found.wanted[number] = each.without(f"It has no wheel for Python {python}.")
    else:
        found.wanted[number] = each.without("The index does not have it.")
    return usable


def _admit(found: Settlement, each: Wanted, first: Release, choices: Choices) -> None:
    if str(first.day) <= (found.base.request.cutoff or "9") and not choices.cutoff:
        return
    found.late.add(each.name)
    if "://" in each.text:  # it stands in for an address, so its day is not the project's
        found.terms = replace(found.terms, undated=(*found.terms.undated, each.name or ""))
    elif not choices.cutoff:
        found.postpone(first.day, f"for {each.name} {first.version}")


def _oldest_recent(usable: list[Release], newest: Release, preferred: str | None) -> str:
    day = next((r for r in usable if r.version == preferred), newest).day
    return [release for release in usable if release.day >= day - _RECENT][-1].version


def after(releases: Iterable[Release], others: Iterable[Release]) -> Release | None:
    """The first that follows all the others, whose API is likely the nearest to theirs."""
    last = max((Version(each.version) for each in others), default=Version("0"))
    later = (each for each in releases if Version(each.version) > last)
    return min(later, key=lambda each: Version(each.version), default=None)
