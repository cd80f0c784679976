"""What the index alone shows of a requirement: missing, too late, or not for this Python."""

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import replace

from packaging.version import Version

from jaxlock.candidates.package_index import PackageIndex
from jaxlock.project.settle import Choices, Settlement
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.releases import Release
from jaxlock.requirement import Requirement

_RECENT = datetime.timedelta(days=180)


def look_up(
    plan: Settlement, index: PackageIndex, choices: Choices, preferred: Mapping[str, str]
) -> tuple[Settlement, dict[str, str], dict[str, str]]:
    """Return the settlement adjusted to the releases that exist, its floors and its preferences.

    A floor is a requirement's oldest recent release. A resolver would otherwise go back by years.
    """
    system, floors, preferred = plan.system, dict[str, str](), dict(preferred)
    locked = plan.base.on(plan.platform).python_packages
    unmet = [
        (position, each)
        for position, each in plan.active()
        if each.role == "required"
        and not each.address
        and each.applies(plan.platform, system.python)
        and not (each.name in locked and each.allows(locked[each.name]))
    ]
    in_parallel(index.all_releases, [*{each.package for _, each in unmet}])
    for position, each in unmet:
        name = each.package
        if not (usable := index.installable(each, system)):
            pinned = index.matching(each)
            usable = index.installable(replace(each, specifier=""), system)
            plan = plan.with_requirement(position, _relaxed(each, index, system.python, usable))
            plan = replace(plan, lacks_wheels=plan.lacks_wheels or bool(pinned))
            if pinned and (nearest := first_after(usable, pinned)):
                preferred.setdefault(name, nearest.version)
        if not usable:
            continue
        if name not in plan.terms.undated:
            plan = _admitting(plan, each, usable[-1], choices)
        newest = next((r for r in usable if r.is_within(plan.base.request.cutoff)), usable[-1])
        newest = next((r for r in usable if r.version == preferred.get(name)), newest)
        if not newest.wheel_for(system):
            terms = replace(plan.terms, from_source=(*plan.terms.from_source, name))
            plan = replace(plan, terms=terms)
        if name not in locked and not choices.cutoff and newest.uploaded:
            since = newest.uploaded - _RECENT
            recent = (r for r in usable[::-1] if r.earliest and r.earliest >= since)
            floors[name] = next(recent).version
    return plan, floors, preferred


def _relaxed(
    each: Requirement, index: PackageIndex, python: str, others: list[Release]
) -> Requirement:
    """Return a requirement that cannot be met as unpinned or, with no other release, left out."""
    if others and index.matching(each):
        return each.changed(f"No such release has a wheel for Python {python}.", "")
    if others:
        return each.changed("The index has no such release.", "")
    if index.all_releases(each.package):
        unbuilt = "" if index.sources.may_build(each.package) else ", and building is turned off"
        return each.without(f"It has no wheel for Python {python}{unbuilt}.")
    return each.without("The index does not have it.")


def _admitting(
    plan: Settlement, each: Requirement, oldest: Release, choices: Choices
) -> Settlement:
    """Return the settlement with room for a requirement whose oldest release is past the cutoff."""
    if oldest.is_within(plan.base.request.cutoff) and not choices.cutoff:
        return plan
    if "://" in each.text:  # it replaces a URL, so its date must not move the project's cutoff
        terms = replace(plan.terms, undated=(*plan.terms.undated, each.package))
        return replace(plan, terms=terms, late=plan.late | {each.package})
    if choices.cutoff:
        return plan
    return plan.postponed(oldest.earliest, f"for {each.name} {oldest.version}", each.package)


def first_after(releases: Iterable[Release], others: Iterable[Release]) -> Release | None:
    """Return the first release that follows all the others. Its API is likely nearest to theirs."""
    last = max((Version(each.version) for each in others), default=Version("0"))
    later = (each for each in releases if Version(each.version) > last)
    return min(later, key=lambda each: Version(each.version), default=None)
