"""Why an index has no jaxlib for a requirement: its build, its age, the Python or the platform."""

import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlock import api
from jaxlock._util.versions import allows, release_of
from jaxlock.api import Release
from jaxlock.catalog import Catalog
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.explain.wanted import Wanted
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import Install

_CUDA_PAGE, _ARCHIVE = "jax_cuda_releases.html", "jax_releases.html"


def no_cuda_build(wanted: Wanted) -> Finding:
    release, _, build = (wanted.pin or wanted.bounds).partition("+")
    builds = [x for x in wanted.listed or () if "+cuda" in x]
    line, known = advice.line_near(release), api.load().release(release)
    has_plugin = bool(known and "cuda12" in known.extras and known.wheel_pythons)
    plugin = f"jax[cuda12]=={release}" if has_plugin else "jax[cuda12]"
    modern = f"Or drop the +{build} pin and install {plugin}, whose CUDA plugin needs no such page."
    if wanted.is_on_arm_linux:
        message = f"jaxlib's +{build} builds are for x86-64 only, and this is Arm (aarch64)."
        return wanted.finding(message, "Build on x86-64, or build jaxlib from source.", modern)
    if same := [x for x in builds if x.startswith(f"{release}+")]:
        message = f"jaxlib {release} has no +{build} build. The page has {', '.join(same[:4])}."
        return wanted.finding(message, "Pin one of those.", modern, line=line)
    if builds or _CUDA_PAGE in wanted.event.near:
        message = (
            f"The page of CUDA builds has no jaxlib {release}+{build} for {wanted.here}. "
            "That combination was never built, or only for other Pythons on Linux."
        )
        way = f"Take a build that {_CUDA_PAGE} lists, with the Python that its name gives."
        return wanted.finding(message, way, modern, line=line)
    plain = f" Plain {release} is there." if release in (wanted.listed or ()) else ""
    message = (
        f"The +{build} build of jaxlib {release} is what is missing.{plain} Those builds were "
        f"never on PyPI: they are listed on JAX's own page, {_CUDA_PAGE}, and are for Linux only."
    )
    way = f"Pass -f {wanted.page(_CUDA_PAGE)}, or add it as a find-links source."
    finding = wanted.finding(message, way, modern, line=line)
    if not wanted.page(_CUDA_PAGE).startswith("https:") or not re.fullmatch(r"[\w.]+", build):
        return replace(finding, remedy=None)
    pin = f"jaxlib=={release}+{build}"
    return replace(finding, remedy=Install((pin,), find_links=wanted.page(_CUDA_PAGE)))


def no_release(wanted: Wanted) -> Finding:
    """Tell a deleted release from one for other Pythons or platforms."""
    index, listed = api.load(), [*map(release_of, wanted.listed or ())]
    built = [x for x in index.releases if x.wheel_pythons]
    fitting = [x for x in built if allows(wanted.bounds, x.beside["jaxlib"])]
    opening = f"The index has no {wanted} for {wanted.here}."
    if (
        not fitting
        and listed
        and max(listed) < release_of(wanted.bounds) < release_of(built[-1].version)
    ):
        message = f"{opening} pip sees releases up to {max(listed)} only."
        newer = "The Python may be too old for later ones: use a newer Python."
        line = advice.line_near(str(release_of(wanted.bounds)))
        return wanted.finding(message, newer, *_platform_causes(wanted), line=line)
    if not fitting:
        return _deleted(wanted, built)
    newest, python = fitting[-1], wanted.python or _python_of(wanted.listed, built)
    pythons = sorted({p for x in fitting for p in x.wheel_pythons}, key=release_of)
    line = advice.line_near(newest.version)
    offer = f"Line {line} brings its own Python."
    span = f"Its wheels are for Python {pythons[0]} to {pythons[-1]}"
    if python and python not in pythons:
        here = "this is" if wanted.python else "the versions listed are those for"
        usable = [x.beside["jaxlib"] for x in built if python in x.wheel_pythons]
        is_too_new = release_of(python) > release_of(pythons[-1])
        ways = [f"Use Python {pythons[-1 if is_too_new else 0]}."]
        if usable:
            ways.append(f"Or pin jax and jaxlib to one of {usable[0]} to {usable[-1]}.")
        found = wanted.finding(f"{opening} {span}, and {here} Python {python}.", *ways, line=line)
        return found.with_ways(offer, topic="line")
    intel_mac = next(x for x in advice.lines() if "osx-64" in Catalog().record(x, "cpu").platforms)
    is_intel = re.search(
        r"(?i)macosx\w+x86_64|osx-64|intel|rosetta", wanted.event.line + wanted.event.near
    )
    only_later = release_of(fitting[0].version) > release_of(intel_mac)
    on_a_mac = wanted.event.setting.system == "macOS"
    if only_later and ((on_a_mac and is_intel) or (listed and str(max(listed)) == intel_mac)):
        message = f"{opening} Wheels for Intel Macs (x86_64) end at jaxlib {intel_mac}."
        ways = [f"Pin jax and jaxlib to {intel_mac}.", "On Apple silicon, use an arm64 Python."]
        return wanted.finding(message, *ways, line=intel_mac)
    ways = [*_platform_causes(wanted)]
    if re.search(r"(?i)free.thread|cp3\d+t\b|3\.\d\dt\b", wanted.event.near):
        ways.insert(0, "Free-threaded Python has fewer wheels: use a standard build.")
    if not python:
        ways.insert(0, "If this Python is newer or older than those, use one of them.")
    found = wanted.finding(f"{opening} {span}.", *ways, line=line).with_ways(offer, topic="line")
    visible = listed and f"Or pin jax and jaxlib to {max(listed)}, the newest that pip can see."
    return found.with_ways(visible or None)


def _platform_causes(wanted: Wanted) -> Iterator[str]:
    system = wanted.event.setting.system
    if wanted.name != "jaxlib":
        yield "The CUDA plugin has wheels for Linux only. On Windows use WSL2; on a Mac drop it."
    if wanted.is_on_arm_linux:
        yield "Linux on Arm (aarch64) needs a newer jaxlib, or a build from source."
        return
    if system in ("Windows", None):
        yield "Windows has wheels from jaxlib 0.4.13, for a 64-bit Python. Otherwise use WSL2."
    if system != "Windows":
        yield (
            "An old pip, glibc or macOS refuses the wheels' tags, and Alpine and 32-bit systems "
            "have none. Upgrade pip, use conda-forge's jaxlib, or build from source."
        )


def _python_of(listed: list[str] | None, built: list[Release]) -> str | None:
    """Return the Python whose wheels start or end where pip's list does, if only one's do."""
    by_python: dict[str, list[str]] = {}
    for release in built:
        for python in release.wheel_pythons:
            by_python.setdefault(python, []).append(release.beside["jaxlib"])
    oldest, newest = built[0].beside["jaxlib"], built[-1].beside["jaxlib"]
    for end, everyones in ((0, oldest), (-1, newest)):
        fitting = [k for k, v in by_python.items() if listed and v[end] == listed[end] != everyones]
        if len(fitting) == 1 and len(listed or ()) > 1:
            return fitting[0]
    return None


def _deleted(wanted: Wanted, built: list[Release]) -> Finding:
    version = str(release_of(wanted.bounds))
    line, of_jax = advice.line_near(version), api.load().release(version)
    existed = any(f">={version}," in x.requires.get("jaxlib", "") for x in api.load().releases)
    if of_jax and of_jax.wheel_pythons and not existed:
        partner = of_jax.beside["jaxlib"]
        message = f"There is no {wanted}: jax {version} goes with jaxlib {partner}."
        return wanted.finding(message).fixed_by(f"jax=={version}", f"jaxlib=={partner}")
    if release_of(version) > release_of(api.load().releases[-1].version) or "dev" in wanted.bounds:
        message = f"The index has no {wanted}, and jaxlock knows no such release."
        way = "Check the version. A .dev build is on JAX's nightly index, or is built from source."
        return wanted.finding(message, way, line=line)
    message = (
        f"The index has no {wanted} for {wanted.here}. Old releases are deleted from PyPI, and "
        "each has wheels for the Pythons and platforms of its time only."
    )
    later = next((x for x in built if release_of(x.version) > release_of(version)), built[-1])
    nearest = next(
        (x for x in wanted.listed or () if release_of(x) > release_of(version)), later.version
    )
    ways = (
        f"Pass -f {wanted.page(_ARCHIVE)}, which is the archive. It may need an older Python.",
        f"Or loosen the pin, to a newer jax and jaxlib such as {nearest}.",
        *(_platform_causes(wanted) if wanted.listed == [] else ()),
    )
    found = replace(wanted.finding(message, *ways, line=line), kind="jax_jaxlib_mismatch")
    return found.with_ways(f"Line {line} is the nearest, and brings its own Python.", topic="line")
