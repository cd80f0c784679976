"""Turns a fix into a project's own command, since its next install would undo pip's change."""

from dataclasses import replace

from jaxlock.catalog import Catalog
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import Install, Relock, Repair, Restore, RunDoctor, UseLine
from jaxlock.record import name_in
from jaxlock.requirement import is_lines_own


def in_a_project(finding: Finding) -> Finding:
    if isinstance(finding.remedy, UseLine):
        return replace(finding, remedy=Relock(finding.remedy.line)).rendered()
    if isinstance(finding.remedy, Repair) and finding.line and finding.blames_jax:
        return replace(finding, remedy=Relock(finding.line)).rendered()  # it keeps every package
    if isinstance(finding.remedy, Repair | RunDoctor):  # the project's environment is the default
        return replace(finding, remedy=replace(finding.remedy, python=None)).rendered()
    needs = finding.requirements or tuple(filter(None, [finding.library_fix]))
    if not isinstance(finding.remedy, Install) or not needs:
        return finding
    if others := tuple(each for each in needs if not is_lines_own(name_in(each))):
        pinned = (each.partition("==")[2] for each in needs if name_in(each) == "jax")
        line = next(filter(Catalog().find, pinned), None)
        return replace(finding, remedy=Relock(line, others)).rendered()
    # A lock always has a jaxlib and plugins that fit its jax.
    way = "This project's lock has a set that fits. Install it, and use `jaxlock run`."
    return replace(finding, remedy=Restore()).with_ways(way).rendered()
