"""Gives each of `doctor`'s findings its fix and its line. The errors share one command."""

from dataclasses import dataclass, field, replace

from jaxlock import api
from jaxlock.diagnosis import advice, consistency
from jaxlock.diagnosis.doctor.fixes import Remedies
from jaxlock.diagnosis.doctor.known_faults import KnownFault
from jaxlock.diagnosis.finding import Finding, has_error
from jaxlock.diagnosis.fix import Repair, RunDoctor, UseLine, use_line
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
    shared, nearest, why = _for_all_errors(errors, remedies)
    if nearest == remedies.stack.jax or (errors and not any(map(_is_of_jax, errors))):
        nearest = None  # it is the JAX that the user has, or JAX has no part in the errors
    fixed = []
    for finding in sorted(findings, key=lambda each: each.severity):
        if finding.blames_jax and finding.severity == "warning":
            fixed.append(replace(finding, remedy=None, fix=None, line=None, ways=()))
        else:  # only what fails now gets a prescription: the other code may never run
            finding = finding.with_ways(why if finding.blames_jax else None)
            fixed.append(_with_fix(finding, shared, nearest, remedies).rendered())

    fixes = dict.fromkeys(each.remedy for each in fixed if each.severity == "error" and each.remedy)
    in_place = [x.command() for x in fixes if not isinstance(x, UseLine | Repair)]
    first = next((x.fix for x in fixed if x.fix and (x.severity == "error" or x is fixed[0])), None)
    return Report(fixed, unchecked, " && ".join(in_place) or first, nearest)


def _with_fix(
    finding: Finding, shared: list[str], nearest: str | None, remedies: Remedies
) -> Finding:
    is_error, needs = finding.severity == "error", [*finding.requirements]
    line = finding.line or nearest if _is_of_jax(finding) else None
    fix = None if isinstance(finding.remedy, RunDoctor | Repair | UseLine) else finding.remedy
    if finding.blames_jax:
        line = remedies.line(advice.releases_for(finding), [finding.package])
        needs, fix, finding = shared, None, finding.without_ways("line", "untested_release")
    elif is_error and not _is_the_machines(finding) and (needs or _lacks_a_jaxlib(finding)):
        needs, fix = shared, None
    if not all(map(advice.is_published, needs)):
        needs, fix = [], None
    # `installing` has the installer move any library that no longer fits, but never JAX.
    if reason := consistency.conflict(needs, {"jax": remedies.stack.jax}):
        finding, needs, fix = finding.with_ways(f"But {reason}."), [], None
    fix = remedies.installing(needs) or fix
    if isinstance(finding.remedy, UseLine) and finding.remedy.target:
        fix = fix or finding.remedy  # it is another build of JAX, whatever its release
    elif line == remedies.stack.jax:
        line = None
    if not fix and (is_error or finding.requirements) and not _is_the_machines(finding):
        fix = use_line(line) or (remedies.repair(finding.failing_import) if is_error else None)
    if line and fix == use_line(line) and advice.is_cpu_only(line):
        finding = finding.with_ways(f"Line {line} is CPU-only.")
    return replace(finding, remedy=fix, line=line, requirements=(*needs,))


def _for_all_errors(
    errors: list[Finding], remedies: Remedies
) -> tuple[list[str], str | None, str | None]:
    """Return the requirements that repair every error at once, and the nearest line that does.

    The third is the reason why JAX moves, where moving the libraries would have been possible.
    """
    movers = [each for each in errors if each.blames_jax]
    broken, suitable = sorted({each.package or "" for each in movers}), api.load().every
    for finding in movers:
        suitable &= advice.releases_for(finding)
    needs = [need for each in errors for need in each.requirements]
    swaps = [remedies.tested_release(package) for package in broken]
    can_swap = bool(movers) and all(swaps)
    why = remedies.why_jax_moves(suitable, broken) if can_swap else None
    if can_swap and not why:
        needs += (need for swap in swaps for need in swap)
    elif movers or any(map(_lacks_a_jaxlib, errors)):
        moved = remedies.move(suitable, broken)
        needs = moved and moved + [x for x in needs if name_in(x) not in map(name_in, moved)]
    return needs, remedies.line(suitable, broken), why


def _is_of_jax(finding: Finding) -> bool:
    """Whether another JAX, or a fresh one, can cure it."""
    return any(finding.jax) or finding.package in ("jax", "jaxlib") or _is_the_machines(finding)


def _is_the_machines(finding: Finding) -> bool:
    """Whether it is about the driver or the devices, which no install repairs."""
    return finding.kind in ("cuda_environment", "tpu_environment") and not finding.package


def _lacks_a_jaxlib(finding: Finding) -> bool:
    """Whether jax has the wrong jaxlib, and the right one cannot be installed."""
    return finding.kind == "jax_jaxlib_mismatch" and not finding.requirements
