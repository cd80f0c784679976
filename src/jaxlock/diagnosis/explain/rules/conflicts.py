"""Requirements that cannot all be met, as pip, uv and Poetry report them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from jaxlock._util.versions import allows, release_of
from jaxlock.api import release_sets
from jaxlock.diagnosis import library_releases
from jaxlock.diagnosis.explain.event import Event, rule
from jaxlock.diagnosis.finding import Finding, Kind
from jaxlock.libraries import INDEXED
from jaxlock.record import normalise

_NAME = r"([A-Za-z][\w.-]{0,99})(?:\[[\w,-]*\])?"
_VERSION = r"(\d[\w.+!]{0,60})"
_BOUNDS = r"(?:\{[^}]{0,200}\})? ?\(?((?:[<>=!~^]{0,3}\d[\w.+*!]{0,60},? ?){0,6})"
_DEMAND = re.compile(
    rf"(?:(The user|your project|you)|{_NAME}(?:[ (=<>]{{1,3}}{_VERSION}[\d.,<>=)]*)?) "
    rf"(?:requested(?: \(constraint\))?|depends? on|requires?) {_NAME}{_BOUNDS}"
)
_OURS = re.compile(r"jax.*|libtpu.*|nvidia-.*")
_APART = "Or give each package its own environment, or install the other package's CPU build."


class Demand(NamedTuple):
    who: str | None
    """None is the user."""
    version: str
    on: str
    bounds: str

    def __str__(self) -> str:
        bounds = f" {self.bounds}" if self.bounds[:1].isdigit() else self.bounds
        subject = f"{self.who} {self.version}".strip() + " needs" if self.who else "you ask for"
        return f"{subject} {self.on}{bounds}"


@rule(
    "but you have|but you'll have",
    rf"{_NAME} {_VERSION} (?:requires|has requirement) {_NAME}{_BOUNDS}.{{0,300}}? but you(?:'ll)? "
    rf"have \S+ {_VERSION}",
    area="install",
)
def installed_anyway(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    demand = Demand(normalise(found[1]), found[2], normalise(found[3]), found[4].strip(", "))
    yield _unmet(demand, found[5].rstrip("."))


@rule(
    "is required by",
    rf"{_NAME} {_VERSION} is installed but {_NAME}{_BOUNDS} ?is required by \W*{_NAME}",
    area="install",
)
def refused_by_setuptools(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    yield _unmet(Demand(normalise(found[5]), "", normalise(found[1]), found[4].strip()), found[2])


def _unmet(demand: Demand, have: str) -> Finding:
    who, on = demand.who or "", demand.on
    floors = re.findall(r"(?:>=?|==|~=)([\d.]*\d)", demand.bounds)
    is_too_old = any(release_of(have) < release_of(floor) for floor in floors)
    message = f"A dependency conflict: {demand}, and this is {on} {have}."
    kind: Kind = "library_too_new" if is_too_old and on in ("jax", "jaxlib") else "third_party_skew"
    # One finding stands for all that a package asks of JAX, or of NVIDIA's wheels.
    family = re.sub(r"lib$|(?<=nvidia).*", "", on)
    finding = Finding("error", kind, message, who, cause=f"{who} against {family}")
    if not any(_OURS.fullmatch(x) or x in INDEXED for x in (who, on)) or (
        on in ("numpy", "scipy") and not (_OURS.fullmatch(who) or who in INDEXED)
    ):
        way = f"It is outside JAX's stack. If you use {who}, install {on}{demand.bounds}."
        return replace(finding, severity="warning").with_ways(way)
    if family == "nvidia":
        way = f"JAX and {who} share NVIDIA's wheels. Take releases that accept the same ones."
        return replace(finding, kind="cuda_environment").with_ways(way, _APART)
    if on == "jaxlib" and who == "jax":
        return replace(finding, kind="jax_jaxlib_mismatch").fixed_by(f"jaxlib{demand.bounds}")
    verbs = ("Downgrade", "upgrade") if is_too_old else ("Upgrade", "downgrade")
    change = f"Or {verbs[1]} {family} to {demand.bounds}"
    change += (
        ", with jaxlib and any plugin." if family == "jax" else ", and any package that pins it."
    )
    if release := _accepting(demand, have, is_too_old):
        way = f"{verbs[0]} {who} to {release}, the nearest release that accepts {on} {have}."
        return finding.with_ways(way, change).fixed_by(f"{who}=={release}")
    which = "an older" if is_too_old else "a newer"
    way = f"{verbs[0]} {who}, to {which} release that accepts {on} {have}."
    finding = finding.with_ways(way, change)
    # Moving JAX alone would leave its plugin behind.
    return finding if family == "jax" else finding.fixed_by(on + demand.bounds)


def _accepting(demand: Demand, have: str, older: bool) -> str | None:
    """Return the nearest release of the demanding library whose metadata allows that version."""
    if not (index := library_releases.index_of(demand.who)) or not demand.version:
        return None
    on = "jax" if demand.on == "jaxlib" else demand.on
    fitting = library_releases.accepting(index, on, have)
    here = library_releases.release_at(index, demand.version)
    if not here or fitting & here:  # the index does not hold this demand
        return None
    if older and (earlier := release_sets.older_than(fitting, here)):
        return index.last_version(earlier)
    if not older and (later := release_sets.newer_than(fitting, here)):
        return index.first_version(later)
    return None


def _demands(text: str) -> list[Demand]:
    found = _DEMAND.findall(" ".join(re.sub(r"[\u2500-\u25ff]", " ", text).split()))
    demands = (
        Demand(normalise(who) or None, version, normalise(on.rstrip(".")), bounds.strip(",. "))
        for _, who, version, on, bounds in found
    )
    return [x for x in dict.fromkeys(demands) if x.who not in ("which", "that", "and", "it")]


@rule(
    "conflicting dependencies|conflict is caused by|ResolutionImpossible|No solution found"
    "|version solving failed| is forbidden|are unsatisfiable",
    area="install",
    role="symptom",
)
def impossible(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    text = event.text[max(0, event.start - 3000) : event.start + 4000]
    demands = _demands(text)
    finding = Finding("error", "third_party_skew", "", cause="the requirements conflict")
    if python := next((x for x in demands if x.on == "python" and x.who), None):
        message = (
            f"{python}, and this Python, or the project's requires-python, admits an older one."
        )
        ways = (
            f"Use Python{python.bounds}, and raise requires-python.",
            f"Or allow an older {python.who}.",
        )
        yield replace(finding, message=message, package=python.who, ways=ways)
    elif demands and not _is_unanimous(demands) and "no matching distributions av" not in text:
        yield _contested(finding, demands)
    else:
        yield _with_no_reason(finding, event, text)


def _is_unanimous(demands: list[Demand]) -> bool:
    """Whether all the demands are one package's, on one dependency, and so cannot conflict."""
    return len(demands) > 1 and len({(x.who, x.on) for x in demands}) == 1


def _contested(finding: Finding, demands: list[Demand]) -> Finding:
    bounded = [each for each in demands if each.bounds] or demands
    counts = Counter(each.on for each in bounded)
    on = max(
        counts, key=lambda name: (min(counts[name], 2), bool(_OURS.fullmatch(name)), counts[name])
    )
    # Many releases of one package may ask alike, so each package speaks once.
    sides = [*{x.who: x for x in reversed(bounded) if x.on == on}.values()][::-1][:4]
    others = [x for x in bounded if not x.who and x.on != on][:2] if len(sides) == 1 else []
    message = f"The requirements conflict over {on}: {'; '.join(map(str, [*sides, *others]))}."
    libraries = [each.who for each in sides if each.who]
    ways = [f"Loosen or remove the pin on {on}, so that one version meets all."]
    capping = [x.who for x in sides if x.who and not re.fullmatch(r">=?[\d.]+|", x.bounds)]
    ways += (f"Or upgrade {who}, whose later releases may allow a newer {on}." for who in capping)
    ways += (f"Or take an older {who}." for who in libraries if who not in capping)
    ways += [_APART] if on.startswith("nvidia") or "tensorflow" in message else []
    finding = replace(finding, message=message, package=next(iter(libraries), None))
    pin = next(
        (x.bounds.lstrip("=") for x in sides if not x.who and re.match(r"==|\d", x.bounds)), None
    )
    for each in (x for x in sides if pin and x.who and not allows(x.bounds, pin)):
        if release := _accepting(each, pin or "", older=True):
            ways.append(f"{each.who} {release} is the newest that accepts {on} {pin}.")
    return finding.with_ways(*ways, "`jaxlock init` finds a set that works together.")


def _with_no_reason(finding: Finding, event: Event, text: str) -> Finding:
    """Many releases fail alike where none of them has a wheel of what they need."""
    system, finding = event.setting.system, replace(finding, kind="broken_install")
    extra = re.search(r"jax\[(cuda|tpu)[\w-]*\]", text)
    if extra and system in ("Windows", "macOS"):
        message = f"{extra[0]} needs wheels that exist for Linux only, and this is {system}."
        ways = [f"Install under Linux or WSL2, or drop the {extra[1]} extra."]
    elif extra:
        page = "jax_cuda_releases.html" if extra[1] == "cuda" else "libtpu_releases.html"
        message = (
            f"No release of {extra[0]} resolves. Most likely its {extra[1]} wheels are not found."
        )
        ways = [
            f"Older releases need -f with JAX's page {page}, and all need Linux.",
            "Or loosen the pin on jax.",
        ]
    else:
        message = (
            "The requirements conflict, and this text does not show over what. Where many releases "
            "fail alike, a package such as jaxlib has no wheel for this Python or platform."
        )
        ways = [
            "Loosen the pins that the installer names.",
            "Use a supported 64-bit Python, or WSL2 on Windows.",
        ]
    return replace(finding, message=message).with_ways(*ways)


@rule(
    "requires a different Python|requires Python|does not satisfy Python",
    rf"'?{_NAME}'? requires (?:a different Python: \S+ not in '|Python ?)(?:>= ?)?(3\.\d+)",
    area="install",
)
def other_python(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if "so it will not be" in event.line:  # Poetry's words for a project's range of Pythons
        return
    name = normalise(found[1])
    message = f"This release of {name} requires Python {found[2]} or later, and this one is older."
    ways = (
        f"Use Python {found[2]} or newer, and raise any requires-python.",
        f"Or take an older {name}.",
    )
    yield Finding("error", "library_too_new", message, name, ways=ways, cause="an older Python")
