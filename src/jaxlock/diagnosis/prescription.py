"""Gives each of `doctor`'s findings its fix and its line. The errors share one command."""

import shlex
from dataclasses import dataclass, field, replace

from jaxlock import api
from jaxlock.diagnosis import ways
from jaxlock.diagnosis.finding import DOCTOR, Finding
from jaxlock.diagnosis.pairs import Problem
from jaxlock.diagnosis.remedy import Remedies, releases_for
from jaxlock.record import name_in


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    """Errors first."""
    unchecked: list[str] = field(default_factory=list)
    fix: str | None = None
    """One command for all the errors or, if there are none, for the first warning."""
    line: str | None = None


def _with_needs(problem: Problem) -> Problem:
    """`explain` knows no environment, so it writes its fixes for plain pip."""
    fix = problem.finding.fix or ""
    if problem.needs or not fix.startswith("pip install "):
        return problem
    return replace(problem, needs=tuple(shlex.split(fix)[2:]))


def _moves_jax(finding: Finding) -> bool:
    """A range on a finding about jax itself is only its other way out."""
    return any(finding.jax) and finding.package not in ("jax", "jaxlib")


def prescribe(
    report: Report, remedies: Remedies, problems: list[Problem], source: list[Finding]
) -> None:
    """`source` has what the libraries' imports and source showed, errors first."""
    unique: dict[object, Finding] = {}
    for finding in source:
        unique.setdefault((finding.package, finding.symbol or finding.message), finding)
    every = [_with_needs(x) for x in (*problems, *map(Problem, unique.values()))]
    errors = [x for x in every if x.finding.severity == "error"]
    movers = [x.finding for x in errors if _moves_jax(x.finding)]
    broken, suitable = sorted({x.package or "" for x in movers}), api.load().every
    for finding in movers:
        suitable &= releases_for(finding)
    needs = [x for each in errors for x in each.needs]
    swaps = [remedies.tested_release(package) for package in broken]
    stranded = [x for x in errors if x.finding.kind == "jax_jaxlib_mismatch" and not x.needs]
    if movers and all(swaps):
        needs += (x for swap in swaps for x in swap)
    elif movers or stranded:
        moved = remedies.move(suitable, broken)
        needs = moved and moved + [x for x in needs if name_in(x) not in map(name_in, moved)]
    report.line = remedies.line(suitable, broken)
    together = remedies.command(needs)

    for problem in sorted(every, key=lambda each: each.finding.severity):
        finding, line = problem.finding, problem.finding.line or report.line
        fix = None if finding.fix == DOCTOR else finding.fix
        if _moves_jax(finding):
            line = remedies.line(releases_for(finding), [finding.package] * (finding in movers))
            generic = ("Line ", "No line", "Or look")
            finding = replace(
                finding, ways=(*(x for x in finding.ways if not x.startswith(generic)),)
            )
            own = (
                together
                if problem in errors
                else remedies.command(remedies.move(releases_for(finding)))
            )
            fix = own or ways.use_line(line)
        elif problem in errors:
            fix = (together if problem.needs or problem in stranded else fix) or ways.use_line(line)
        else:
            fix = remedies.command(problem.needs) or fix
        report.findings.append(replace(finding, fix=fix, line=line))

    fixes = dict.fromkeys(x.fix for x in report.findings if x.fix and x.severity == "error")
    in_place = [fix for fix in fixes if not fix.startswith("jaxlock install")]
    first = next(iter(report.findings), None)
    report.fix = " && ".join(in_place) or (first.fix if first else None)
    if first and not errors and report.line != remedies.stack.jax:
        report.line = first.line or report.line
