"""Messages that name the versions of jax, jaxlib or a plugin that do not fit."""

import re
from collections.abc import Iterator, Mapping

from packaging.version import Version

from jaxlock import api
from jaxlock._util.versions import release_of
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.explain.event import VERSION, Event, rule
from jaxlock.diagnosis.finding import Finding
from jaxlock.record import normalise


def _mismatch(message: str, package: str, line: str | None, *ways: str) -> Finding:
    return Finding("error", "jax_jaxlib_mismatch", message, package, ways=ways).on_line(line)


@rule(
    "is newer than and incompatible",
    rf"jaxlib version {VERSION}\S* is newer.* jax version {VERSION}",
)
def jaxlib_too_new(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    jaxlib, jax = found.groups()
    release = api.load().release(jax)
    wanted = release.beside.get("jaxlib", jax) if release and release.wheel_pythons else None
    message = f"jaxlib {jaxlib} is newer than jax {jax}, which refuses it. Pin the two together."
    line = advice.line_near(jax)
    ways = [f"Or upgrade jax to the same version, {jaxlib}, or install line {line}."]
    if release and not wanted:
        ways.insert(0, f"Install jaxlib=={jax}, with -f and JAX's archive: PyPI has deleted it.")
    finding = _mismatch(message, "jax", line, *ways)
    yield finding.fixed_by(f"jaxlib=={wanted or jax}") if wanted or not release else finding


@rule(
    "this version of jax requires",
    rf"jaxlib is version {VERSION}\S*, but .* version (?:>= )?{VERSION}",
)
def jaxlib_too_old(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    message = f"jaxlib is too old: it is {found[1]}, and this jax needs {found[2]}."
    way = "If the old jaxlib is a CUDA build, use jax's cuda12 extra in its place."
    upgrade = f"Upgrade jaxlib to the same version as jax, or at least to {found[2]}."
    finding = _mismatch(message, "jax", advice.line_near(found[2]), upgrade, way)
    release = api.load().release(found[2])
    gone = Version(found[2]) < Version("0.3") or (release and not release.wheel_pythons)
    yield finding if gone else finding.fixed_by(f"jax=={found[2]}", f"jaxlib=={found[2]}")


@rule(
    "JAX plugin",
    rf"JAX plugin (jax_\w+)_plugin version {VERSION}\S* is installed, but it is not compatible "
    rf"with the installed jaxlib version {VERSION}",
    area="device",
)
def plugin_version(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    family = normalise(found[1])
    message = (
        f"{family}-plugin is {found[2]} and jaxlib is {found[3]}. JAX only warns, and leaves the "
        "plugin's kernels out, so solvers and other calls fail later."
    )
    yield _plugin_mismatch(message, family, found[3])


def _plugin_mismatch(message: str, family: str, jaxlib: str) -> Finding:
    pins = (f"{family}-{part}=={jaxlib.partition('+')[0]}" for part in ("plugin", "pjrt"))
    finding = Finding("error", "plugin_mismatch", message, "jaxlib", line=advice.line_near(jaxlib))
    return finding.fixed_by(*pins)


def stated_plugin(stated: Mapping[str, str]) -> Finding | None:
    """Return the mismatch that the versions in a text show, between jaxlib and its CUDA plugin."""
    jaxlib = stated.get("jaxlib", "")
    plugin = next((x for x in stated if re.fullmatch(r"jax-cuda\d+-plugin", x)), None)
    if not plugin or not jaxlib or release_of(stated[plugin]) == release_of(jaxlib):
        return None
    side = "newer" if release_of(stated[plugin]) > release_of(jaxlib) else "older"
    message = f"{plugin} {stated[plugin]} is {side} than jaxlib {jaxlib}. They must be one version."
    return _plugin_mismatch(message, plugin.removesuffix("-plugin"), jaxlib)
