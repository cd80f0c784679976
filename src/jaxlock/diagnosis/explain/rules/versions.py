"""Messages that name the versions of jax, jaxlib or a plugin that do not fit."""

import re
from collections.abc import Iterator

from packaging.version import Version

from jaxlock import api
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.explain.event import VERSION, Event, rule
from jaxlock.diagnosis.finding import Finding
from jaxlock.record import normalise


def line_near(version: str) -> str | None:
    """Return the first line at or after a release, since each line ends a series of releases."""
    later = [line for line in advice.lines() if Version(line) >= Version(version)]
    return later[-1] if later else next(iter(advice.lines()), None)


def _mismatch(message: str, package: str, line: str | None, *ways: str) -> Finding:
    fix = advice.use_line(line)
    return Finding("error", "jax_jaxlib_mismatch", message, package, line=line, fix=fix, ways=ways)


@rule(
    "is newer than and incompatible",
    rf"jaxlib version {VERSION}\S* is newer.* jax version {VERSION}",
)
def jaxlib_too_new(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    jaxlib, jax = found.groups()
    release = api.load().release(jax)
    wanted = release.beside.get("jaxlib", jax) if release and release.wheel_pythons else None
    message = f"jaxlib {jaxlib} is newer than jax {jax}, which refuses it. Pin the two together."
    line = line_near(jax)
    way = f"Or raise jax to {jaxlib}, or install line {line}."
    finding = _mismatch(message, "jax", line, way)
    yield finding.fixed_by(f"jaxlib=={wanted or jax}") if wanted or not release else finding


@rule(
    "this version of jax requires",
    rf"jaxlib is version {VERSION}\S*, but .* version (?:>= )?{VERSION}",
)
def jaxlib_too_old(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    message = f"jaxlib {found[1]} is too old for this jax, which needs {found[2]}."
    way = "If the old jaxlib is a CUDA build, use jax's cuda12 extra in its place."
    finding = _mismatch(message, "jax", line_near(found[2]), way)
    release = api.load().release(found[2])
    gone = Version(found[2]) < Version("0.3") or (release and not release.wheel_pythons)
    yield finding if gone else finding.fixed_by(f"jax=={found[2]}", f"jaxlib=={found[2]}")


@rule(
    "satisfies the requirement jaxlib|distribution found for jaxlib",
    rf"(?:requirement|for) jaxlib=={VERSION}",
)
def jaxlib_gone(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    line = line_near(found[1])
    message = (
        f"The index has no jaxlib {found[1]} for this Python. Old ones are deleted, and each "
        f"exists for a few Pythons only. Line {line} is the nearest, and brings its own Python."
    )
    yield _mismatch(message, "jaxlib", line)


@rule(
    "JAX plugin",
    rf"JAX plugin (jax_\w+)_plugin version {VERSION}\S* is installed, but it is not compatible "
    rf"with the installed jaxlib version {VERSION}",
)
def plugin_version(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    family = normalise(found[1])
    message = (
        f"{family}-plugin is {found[2]} and jaxlib is {found[3]}. JAX only warns, and leaves the "
        "plugin's kernels out, so solvers and other calls fail later."
    )
    finding = Finding("error", "plugin_mismatch", message, "jaxlib", line=line_near(found[3]))
    yield finding.fixed_by(*(f"{family}-{part}=={found[3]}" for part in ("plugin", "pjrt")))
