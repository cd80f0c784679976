"""Accounts for the releases in a new lock that the index gives no upload date.

The line's cutoff gives way to them, and the report says so. One that the user chose does not.
"""

from collections.abc import Iterable
from dataclasses import replace

from jaxlock._util.console import say
from jaxlock.errors import JaxlockError
from jaxlock.project.settle import Choices, Settlement
from jaxlock.project.solve.records import versions_in
from jaxlock.project.store.state import Project
from jaxlock.record import INSTALLERS, Record
from jaxlock.registry.releases import ReleaseCache
from jaxlock.requirement import is_lines_own
from jaxlock.resolve import dates


def chosen(
    plan: Settlement,
    records: Iterable[Record],
    bases: Iterable[Record],
    old: Project | None,
    choices: Choices,
    index: ReleaseCache,
) -> dict[str, str]:
    """Return the undated versions of a settlement and its records, which the cutoff should decide.

    Raises if the cutoff is the user's, unless an exact pin leaves it nothing to decide.
    """
    if not (cutoff := plan.terms.cutoff):
        return {}
    # The line's versions and the old lock's were held to their own cutoffs, if those are no later.
    line_holds = not plan.terms.own_libraries or (plan.base.request.cutoff or "9") <= cutoff
    known = {pair for pair in versions_in(bases) if line_holds or is_lines_own(pair[0])}
    if old and (old.state.terms.cutoff or "9") <= cutoff:
        exempt = old.state.terms.undated
        known |= {pair for pair in versions_in(old.whole().values()) if pair[0] not in exempt}
    new = sorted({*plan.versions.items(), *versions_in(records)} - known)
    exempt = (*plan.terms.undated, *INSTALLERS)
    found = dates.undated({name: version for name, version in new if name not in exempt}, index)
    pinned = {x.package for _, x in plan.active() if _is_exact(x.specifier)}
    if choices.cutoff and (free := {n: v for n, v in found.items() if n not in pinned}):
        raise JaxlockError(
            f"--cutoff {cutoff} cannot be applied, so nothing was written: "
            f"the index {dates.lacking(free)}",
            f"Use {dates.OTHER_INDEX}, pin each of these with --with NAME==VERSION, "
            "or lock without --cutoff.",
        )
    return found


def exempting(plan: Settlement, found: dict[str, str], choices: Choices) -> Settlement:
    """Return the settlement with a note on these, which stay when an index with dates is used."""
    if not found:
        return plan
    cutoff = plan.terms.cutoff
    if not choices.cutoff:
        say(
            "warning: the line's cutoff cannot be applied to releases that have no upload date. "
            "Ask for the versions that you need or, in a project, run "
            f"`jaxlock init --cutoff {cutoff}` with {dates.OTHER_INDEX}."
        )
    note = f"The index {dates.lacking(found)}, which may be later than the cutoff, {cutoff}."
    terms = replace(plan.terms, undated=(*plan.terms.undated, *found))
    return replace(plan, terms=terms).with_remarks(note)


def _is_exact(specifier: str) -> bool:
    return any(x.strip().startswith("==") and "*" not in x for x in specifier.split(","))
