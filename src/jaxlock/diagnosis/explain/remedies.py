"""Chooses a finding's fix, so that it keeps the user's packages and their GPU or TPU."""

from dataclasses import replace

from jaxlock import api
from jaxlock.catalog import Catalog
from jaxlock.diagnosis import advice, consistency, measured_guests
from jaxlock.diagnosis.explain.event import Event
from jaxlock.diagnosis.explain.rules import memory, versions
from jaxlock.diagnosis.explain.setting import Accelerator
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import DOCTOR, REPAIR, Install, Rewrite, use_line
from jaxlock.libraries import IN_LINES
from jaxlock.rewrite import rules

_IN_EVERY_LINE = {"jax", "jaxlib", "absl-py", "ml-dtypes", *IN_LINES}
_TARGETS: dict[Accelerator, str] = {"GPU": "cuda", "TPU": "tpu"}
_BUILDS: dict[Accelerator, str] = {"GPU": "a CUDA jaxlib", "TPU": "its libtpu"}


def chosen(finding: Finding, event: Event) -> Finding:
    finding = _by_the_device(memory.with_figures(finding, event), event)
    if isinstance(finding.remedy, Install):
        known = event.stated | ({"python": f"{event.python}.99"} if event.python else {})
        if reason := consistency.conflict(finding.remedy.requirements, known):
            way = f"That change is not enough by itself, since {reason}."
            return replace(finding, remedy=REPAIR, requirements=(), library_fix=None).with_ways(way)
    if finding.remedy == use_line(finding.line) and finding.line and _needs_more(finding, event):
        return replace(finding, remedy=REPAIR)
    return finding


def _needs_more(finding: Finding, event: Event) -> bool:
    """Whether a line would lack a package that the traceback shows the program to need."""
    if not finding.blames_jax and finding.kind not in measured_guests.SKEW:
        return False
    return any(x.package and x.package not in _IN_EVERY_LINE for x in event.frames)


def _by_the_device(finding: Finding, event: Event) -> Finding:
    is_open = finding.remedy == DOCTOR and finding.kind in ("plugin_mismatch", "cuda_environment")
    if is_open and (pair := versions.stated_plugin(event.stated)):
        finding = replace(finding, message=f"{finding.message} Here {pair.message}")
        if finding.kind == "plugin_mismatch":
            finding = finding.fixed_by(*pair.requirements)
    if not all(map(advice.is_published, finding.requirements)):
        finding = replace(finding, requirements=()).on_line(finding.line)
    if not finding.remedy and finding.severity == "error" and any(finding.jax):
        line = advice.nearest_line(api.load(), advice.releases_for(finding), not finding.jax[0])
        finding = finding.on_line(line)
    if finding.package and finding.kind in measured_guests.SKEW:
        on_import = bool(event.caller and event.caller.function == "<module>")
        finding = measured_guests.informed(finding, event.stated, on_import, event.possible)
    if not finding.line and not finding.library_fix and not finding.requirements:
        return finding
    device, jax = event.setting.accelerator, event.stated.get("jax")
    is_lost = False
    if finding.line and device and not _runs_on(finding.line, device):
        finding = _on_a_line_with(device, finding)
        is_lost = not _runs_on(finding.line or "", device)
    if finding.line and advice.is_cpu_only(finding.line) and not is_lost:
        finding = finding.with_ways(f"Line {finding.line} is CPU-only.", topic="line")
    offers_the_line = finding.remedy in (use_line(finding.line), DOCTOR, REPAIR)
    prefers_the_library = device or jax or finding.kind == "library_too_new" or not finding.line
    if finding.library_fix and offers_the_line and prefers_the_library:
        return _moving_the_library(finding, finding.library_fix, jax)
    if is_lost and offers_the_line and not finding.package and _can_be_rewritten(finding):
        return replace(finding, remedy=Rewrite())
    if device == "GPU" and any(x.startswith("jaxlib==") for x in finding.requirements):
        keep = "That jaxlib has no CUDA of its own: keep the GPU with jax's cuda12 extra."
        return finding.with_ways(keep)
    return finding


def _runs_on(line: str, device: Accelerator) -> bool:
    return any(target.startswith(_TARGETS[device]) for target in Catalog().targets(line))


def _on_a_line_with(device: Accelerator, finding: Finding) -> Finding:
    """Return the finding on a line that supports the device, or with a warning if none does."""
    index, old = api.load(), finding.line or ""
    with_device = index.where(lambda x: x.version in advice.lines() and _runs_on(x.version, device))
    lack = "is CPU-only" if advice.is_cpu_only(old) else f"has no {device} target"
    suitable = advice.releases_for(finding) if any(finding.jax) else 0
    if line := advice.nearest_line(index, suitable & with_device, from_above=False):
        way = f"Line {old} {lack}. Line {line} avoids this error too, and supports the {device}."
        remedy = use_line(line) if finding.remedy == use_line(old) else finding.remedy
        return replace(finding, line=line, remedy=remedy).with_ways(way, topic="line")
    way = f"Line {old} {lack}, so it would not use your {device}."
    if finding.jax[1]:
        keep = f"To keep the {device}, take jax {finding.jax[1]} with {_BUILDS[device]}"
        way = f"{way} {keep}, or change the code that fails."
    return finding.with_ways(way, topic="line")


def _moving_the_library(finding: Finding, requirement: str, jax: str | None) -> Finding:
    if jax and api.load().bit(jax):  # or the installer may replace JAX to suit the library
        return replace(finding, remedy=Install((requirement, f"jax=={jax.partition('+')[0]}")))
    found = replace(finding, remedy=Install((requirement,)))
    hold = "Add your own jax==VERSION to the fix, so that JAX and its plugin stay as they are."
    return found.with_ways(hold) if not jax else found


def _can_be_rewritten(finding: Finding) -> bool:
    return any(name in rules.BY_SYMBOL for name in rules.starts_of(finding.symbol or ""))
