"""Gives each of `doctor`'s findings its fix and its line. The errors share one command."""

from dataclasses import dataclass, field, replace

from jaxlock import api
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.doctor.fixes import Remedies
from jaxlock.diagnosis.doctor.known_faults import KnownFault
from jaxlock.diagnosis.finding import Finding, has_error
from jaxlock.diagnosis.fix import DOCTOR, use_line
from jaxlock.diagnosis.project_fixes import in_a_project
from jaxlock.record import name_in


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    """Errors first."""
    unchecked: list[str] = field(default_factory=list)
    fix: str | None = None
    """One command for all the errors or, if there are none, for the first warning."""
    line: str | None = None
    known_faults: list[KnownFault] = field(default_factory=list)
    """Every fault of the ledger that the stack has, cured or not."""

    def with_faults(self, known: list[KnownFault], errors: list[Finding]) -> "Report":
        """Return the report with the known faults, and with errors that bring their own fixes."""
        if not errors:
            return replace(self, known_faults=known)
        errors = [each.rendered() for each in errors]
        every = sorted([*self.findings, *errors], key=lambda each: each.severity)
        fixes = [self.fix if has_error(self.findings) else None, *(each.fix for each in errors)]
        fix = " && ".join(dict.fromkeys(filter(None, fixes))) or None
        return replace(self, findings=every, fix=fix, known_faults=known)

    def for_a_project(self) -> "Report":
        """Return the report with a project's own commands in place of an installer's."""
        findings = [*map(in_a_project, self.findings)]
        urgent = [each for each in findings if each.severity == "error"] or findings[:1]
        fix = " && ".join(dict.fromkeys(each.fix for each in urgent if each.fix))
        return replace(self, findings=findings, fix=fix or None)


def assemble(findings: list[Finding], unchecked: list[str], remedies: Remedies) -> Report:
    errors = [each for each in findings if each.severity == "error"]
    shared, nearest = _for_all_errors(errors, remedies)
    fixed = []
    for finding in sorted(findings, key=lambda each: each.severity):
        is_error, needs = finding.severity == "error", [*finding.requirements]
        line, fix = finding.line or nearest, None if finding.remedy == DOCTOR else finding.remedy
        if _moves_jax(finding):
            suitable = advice.releases_for(finding)
            line = remedies.line(suitable, [finding.package] if is_error else [])
            needs, fix = shared if is_error else remedies.move(suitable), use_line(line)
            finding = finding.without_ways("line", "untested_release")
        elif is_error and not _is_the_machines(finding):
            if needs or _lacks_a_jaxlib(finding):
                needs, fix = shared, None
            fix = fix or use_line(line)
        if not all(map(advice.is_published, needs)):
            needs, fix = [], use_line(line)
        fix = remedies.installing(needs) or fix
        if line and fix == use_line(line) and advice.is_cpu_only(line):
            finding = finding.with_ways(f"Line {line} is CPU-only.")
        fixed.append(replace(finding, remedy=fix, line=line, requirements=(*needs,)).rendered())

    new_environments = {use_line(line) for line in advice.lines()}
    fixes = dict.fromkeys(each.remedy for each in fixed if each.severity == "error")
    in_place = [fix.command() for fix in fixes if fix and fix not in new_environments]
    if fixed and not errors and nearest != remedies.stack.jax:
        nearest = fixed[0].line or nearest
    summary = " && ".join(in_place) or (fixed[0].fix if fixed else None)
    return Report(fixed, unchecked, summary, nearest)


def _for_all_errors(errors: list[Finding], remedies: Remedies) -> tuple[list[str], str | None]:
    """Return the requirements that repair every error at once, and the nearest line that does."""
    movers = [*filter(_moves_jax, errors)]
    broken, suitable = sorted({each.package or "" for each in movers}), api.load().every
    for finding in movers:
        suitable &= advice.releases_for(finding)
    needs = [need for each in errors for need in each.requirements]
    swaps = [remedies.tested_release(package) for package in broken]
    if movers and all(swaps):
        needs += (need for swap in swaps for need in swap)
    elif movers or any(map(_lacks_a_jaxlib, errors)):
        moved = remedies.move(suitable, broken)
        needs = moved and moved + [x for x in needs if name_in(x) not in map(name_in, moved)]
    return needs, remedies.line(suitable, broken)


def _is_the_machines(finding: Finding) -> bool:
    """Whether it is about the driver or the devices, which no install repairs."""
    return finding.kind in ("cuda_environment", "tpu_environment") and not finding.package


def _moves_jax(finding: Finding) -> bool:
    """Whether a library needs another JAX. For jax itself, a range is only another way out."""
    return any(finding.jax) and finding.package not in ("jax", "jaxlib")


def _lacks_a_jaxlib(finding: Finding) -> bool:
    """Whether jax has the wrong jaxlib, and the right one cannot be installed."""
    return finding.kind == "jax_jaxlib_mismatch" and not finding.requirements
