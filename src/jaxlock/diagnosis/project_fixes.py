"""Turns a fix into a project's own command, since its next install would undo pip's change."""

from dataclasses import replace

from jaxlock.catalog import Catalog
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.finding import Advice, Finding, install
from jaxlock.record import name_in
from jaxlock.requirement import is_lines_own

_RESTORE = "jaxlock install"


def in_a_project(finding: Finding) -> Finding:
    fix = finding.fix or ""
    if finding.line and fix.startswith(advice.use_line(finding.line) or ""):
        return replace(finding, fix=f"jaxlock init --line {finding.line}")
    needs = finding.requirements or tuple(filter(None, [finding.library_fix]))
    if not fix or fix.startswith("jaxlock") or not needs:
        return finding
    if others := [each for each in needs if not is_lines_own(name_in(each))]:
        pinned = (each.partition("==")[2] for each in needs if name_in(each) == "jax")
        line = "".join(f" --line {x}" for x in pinned if Catalog().find(x))
        added = "".join(install([each], " --with") for each in others)
        return replace(finding, fix=f"jaxlock init{line}{added}")
    # A lock always has a jaxlib and plugins that fit its jax.
    way = Advice("This project's lock has a set that fits. Install it, and use `jaxlock run`.")
    return replace(finding, fix=_RESTORE).with_ways(way)
