"""What the index alone shows of a requirement: missing, too late, or not for this Python."""

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import replace

from packaging.version import Version

from jaxlock.candidates.package_index import PackageIndex
from jaxlock.project.solve.draft import Draft
from jaxlock.project.store.state import Choices
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.releases import Release
from jaxlock.requirement import Requirement

_RECENT = datetime.timedelta(days=180)


def look_up(
    draft: Draft, index: PackageIndex, choices: Choices, preferred: Mapping[str, str]
) -> tuple[Draft, dict[str, str], dict[str, str]]:
    """Return the draft adjusted to the releases that exist, with floors and preferred versions.

    A floor is a requirement's oldest recent release. A resolver would otherwise go back by years.
    """
    system, floors, preferred = draft.system, dict[str, str](), dict(preferred)
    locked = draft.base.on(draft.platform).python_packages
    unmet = [
        (position, each)
        for position, each in draft.active()
        if each.role == "required"
        and not each.address
        and each.applies(draft.platform, system.python)
        and not (each.name in locked and each.allows(locked[each.name]))
    ]
    in_parallel(index.all_releases, [*{each.package for _, each in unmet}])
    for position, each in unmet:
        name = each.package
        if not (usable := index.installable(each, system)):
            pinned = index.matching(each)
            usable = index.installable(replace(each, specifier=""), system)
            draft = draft.with_requirement(position, _relaxed(each, index, system.python, usable))
            draft = replace(draft, lacks_wheels=draft.lacks_wheels or bool(pinned))
            if pinned and (nearest := first_after(usable, pinned)):
                preferred.setdefault(name, nearest.version)
        if not usable:
            continue
        if name not in draft.terms.undated:
            draft = _admitting(draft, each, usable[-1], choices)
        newest = next((r for r in usable if r.is_within(draft.base.request.cutoff)), usable[-1])
        newest = next((r for r in usable if r.version == preferred.get(name)), newest)
        if not newest.wheel_for(system):
            terms = replace(draft.terms, from_source=(*draft.terms.from_source, name))
            draft = replace(draft, terms=terms)
        if name not in locked and not choices.cutoff:
            floors[name] = [r for r in usable if r.day >= newest.day - _RECENT][-1].version
    return draft, floors, preferred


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


def _admitting(draft: Draft, each: Requirement, oldest: Release, choices: Choices) -> Draft:
    """Return the draft with room for a requirement whose oldest release is past the cutoff."""
    if oldest.is_within(draft.base.request.cutoff) and not choices.cutoff:
        return draft
    if "://" in each.text:  # it stands in for a URL, so its day says nothing of the project's
        terms = replace(draft.terms, undated=(*draft.terms.undated, each.package))
        return replace(draft, terms=terms, late=draft.late | {each.package})
    if choices.cutoff:
        return draft
    return draft.postponed(oldest.day, f"for {each.name} {oldest.version}", each.package)


def first_after(releases: Iterable[Release], others: Iterable[Release]) -> Release | None:
    """Return the first release that follows all the others. Its API is likely nearest to theirs."""
    last = max((Version(each.version) for each in others), default=Version("0"))
    later = (each for each in releases if Version(each.version) > last)
    return min(later, key=lambda each: Version(each.version), default=None)
