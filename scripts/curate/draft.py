"""A first line for a release of JAX, from what the registries have."""

import asyncio
import datetime
import email
import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from email.message import Message

import rattler
from packaging.requirements import Requirement

from jaxlock._util.versions import release_of
from jaxlock.errors import UsageError
from jaxlock.libraries import NUMERICAL
from jaxlock.platforms import Platform
from jaxlock.record import name_in, numbers
from jaxlock.registry import releases, sources
from jaxlock.registry.refusal import Refused
from jaxlock.registry.releases import Release
from scripts.pipeline import sdist
from scripts.pipeline.envs import Absent, Envs, Line, TargetName

#: The oldest Python that still gets security fixes.
_SUPPORTED = 11
#: Until about then, the libraries published wheels for CentOS 7.
_END_OF_CENTOS = datetime.date(2024, 7, 1)
#: The smoke tests have the syntax of this Python.
_OLDEST_TESTED = 9


class NoJaxlib(UsageError):
    def __init__(self, jax: str, for_old_python: bool) -> None:
        floor = f" with Python 3.{_OLDEST_TESTED} or later" if for_old_python else ""
        message = f"neither PyPI nor conda-forge has a jaxlib for jax {jax}{floor}"
        super().__init__(message, "Take a nearby release.")
        self.for_old_python = for_old_python


def era_end(version: str, jax: dict[str, Release]) -> datetime.date | None:
    """The day before the next release. Libraries mend themselves for a JAX in that time."""
    later = (r.day for r in jax.values() if release_of(r.version) > release_of(version))
    following = min((day for day in later if day >= jax[version].day), default=None)
    return following and max(following - datetime.timedelta(days=1), jax[version].day)


def era_python(minors: Collection[int], day: datetime.date) -> str:
    """The newest that was two years old, so that every library had wheels for it."""
    settled = day.year - 2013 - (day.month < 11)  # Python 3.N came in October of 2011 + N
    wanted = max(settled, _SUPPORTED)
    return f"3.{min(minors, key=lambda minor: abs(minor - wanted))}"


def draft(
    envs: Envs, version: str, cutoff: datetime.date | None, only: Collection[str] = ()
) -> Line:
    """A line that exists keeps its choices, and its targets and platforms are looked up again."""
    public = sources.public()
    jax = releases.look_up("jax", public)
    if version not in jax:
        raise UsageError(f"there is no jax {version}", f"The newest is {[*jax][-1]}.")
    demands = releases.requirements(_metadata(jax[version]))
    jaxlib = _pypi_jaxlib(version, demands)
    line = envs.lines.get(version) or _new(envs, jax[version], jaxlib, demands, jax)
    if cutoff:
        line = replace(line, cutoff=cutoff, holds=(), defects=(), portable=())
    wanted = [target for target in envs.targets if target == "cpu" or target in (only or [target])]
    absent = [*_absent(envs, version, line, jaxlib, demands)]
    gone = {each.target for each in absent if not each.platform}
    lost = {each.platform for each in absent if each.target == "cpu"}
    libtpu = [r for r in _extra(demands, "tpu") if not r.startswith(("jaxlib", "libtpu-nightly"))]
    nightly = any(r.startswith("libtpu-nightly") for r in _extra(demands, "tpu"))
    return replace(
        line,
        targets=tuple(target for target in wanted if target not in gone),
        platforms=tuple(p for p in envs.targets["cpu"].platforms if p not in lost),
        instead={"tpu": tuple(libtpu)} if nightly and "tpu" in {*wanted} - gone else {},
        absent=tuple(absent),
    )


def _metadata(jax: Release) -> Message:
    if jax.wheels:
        return releases.metadata(jax.wheels[0], sources.public())
    with zipfile.ZipFile(sdist.build("jax", jax.version, sources.public()).wheel) as wheel:
        return email.message_from_bytes(wheel.read(f"jax-{jax.version}.dist-info/METADATA"))


def _extra(demands: list[Requirement], extra: str) -> list[str]:
    chosen = (r for r in demands if r.marker and f'extra == "{extra}"' in str(r.marker))
    return [f"{r.name}{r.specifier}" for r in chosen]


def _oldest_jaxlib(demands: list[Requirement]) -> str:
    return next(iter(_extra(demands, "minimum-jaxlib")), "jaxlib==0").partition("==")[2]


def _pypi_jaxlib(jax: str, demands: list[Requirement]) -> Release | None:
    """Return the newest jaxlib that this JAX accepts. A few came with none of their own."""
    every, oldest = releases.look_up("jaxlib", sources.public()), _oldest_jaxlib(demands)
    usable = [v for v in every if release_of(oldest) <= release_of(v) <= release_of(jax)]
    return every.get(jax) or (every[usable[-1]] if usable and oldest != "0" else None)


def _new(
    envs: Envs,
    jax: Release,
    jaxlib: Release | None,
    demands: list[Requirement],
    every: dict[str, Release],
) -> Line:
    cutoff = era_end(jax.version, every)
    day = cutoff or datetime.date.today()
    from_conda: tuple[str, ...] = ()
    if jaxlib:
        minors = {minor for minor in range(7, 40) if jaxlib.wheel(f"3.{minor}", "linux-64")}
        # A pure-Python wheel suits every minor version, including those still to come.
        minors = {minor for minor in minors if minor <= day.year - 2011}
    else:
        nearest, minors = _conda_jaxlib(jax.version, _oldest_jaxlib(demands))
        from_conda = (f"jaxlib =={nearest}", "numpy", "scipy")
    libraries = (name for name in map(name_in, envs.stack.pypi) if name not in ("jax", "jaxlib"))
    born = {
        name: min(r.day for r in releases.look_up(name, sources.public()).values())
        for name in libraries
    }
    required = {each.name for each in demands if "extra" not in str(each.marker)}
    dropped = (name for name in NUMERICAL if name in envs.stack.tests and name not in required)
    old_floors = jaxlib and day < _END_OF_CENTOS
    return Line(
        python=era_python(minors, day),
        cutoff=cutoff,
        jaxlib=jaxlib.version if jaxlib and jaxlib.version != jax.version else None,
        glibc="2.17" if old_floors else "2.28",
        macos="12.0" if old_floors else "13.0",
        platforms=("linux-64",),
        targets=("cpu",),
        from_conda=from_conda,
        from_source=() if jax.wheels else ("jax",),
        without=tuple(name for name, first in born.items() if first > day),
        besides=() if from_conda else tuple(dropped),
    )


def _conda_jaxlib(jax: str, oldest: str) -> tuple[str, set[int]]:
    """Return conda-forge's nearest jaxlib to this JAX, and the Pythons that it was built for."""
    query = rattler.Gateway().query(["conda-forge"], ["linux-64"], ["jaxlib"], recursive=False)
    builds = [
        (str(package.version), int(python[1]))
        for found in asyncio.run(query)
        for package in found
        if (python := re.search(r"py3(\d+)", str(package.build)))
        and release_of(oldest) <= release_of(str(package.version)) <= release_of(jax)
    ]
    if not (usable := [(version, minor) for version, minor in builds if minor >= _OLDEST_TESTED]):
        raise NoJaxlib(jax, for_old_python=bool(builds))
    # From 0.3.0 the two share their numbers. Before it, a later jaxlib may be of a later JAX.
    nearest = max if release_of(jax) >= release_of("0.3") else min
    chosen = nearest((version for version, _ in usable), key=numbers)
    return chosen, {minor for version, minor in usable if version == chosen}


def _absent(
    envs: Envs, version: str, line: Line, jaxlib: Release | None, demands: list[Requirement]
) -> Iterator[Absent]:
    def lacks(release: Release | None, platform: Platform) -> bool:
        return not release or not release.wheel(line.python, platform)

    supplied = not line.from_conda
    lost = [p for p in envs.targets["cpu"].platforms if supplied and lacks(jaxlib, p)]
    yield from (Absent("cpu", "jaxlib has no wheel for it.", platform) for platform in lost)
    target: TargetName
    for target, spec in envs.targets.items():
        if target == "tpu" and not any(name_in(r) == "libtpu" for r in _extra(demands, "tpu")):
            yield Absent(target, "This JAX needs a nightly libtpu, which PyPI does not have.")
        elif target.startswith("cuda"):
            try:
                plugins = releases.look_up(f"jax-{target}-plugin", sources.public())
            except Refused:
                yield from _absent_unasked(envs.lines.get(version), target, demands)
                continue
            if not (plugin := plugins.get(line.jaxlib or version)):
                yield Absent(target, f"PyPI has no jax-{target}-plugin of this release.")
                continue
            for platform in (p for p in spec.platforms if p not in lost and lacks(plugin, p)):
                yield Absent(target, f"jax-{target}-plugin has no wheel for it.", platform)


def _absent_unasked(
    known: Line | None, target: TargetName, demands: list[Requirement]
) -> list[Absent]:
    """Return what a CUDA target lacks when the index will not say: as before, or as jax says."""
    if known:
        return [each for each in known.absent if each.target == target]
    if any(demand.name == f"jax-{target}-plugin" for demand in demands):
        return []
    return [Absent(target, f"This JAX names no jax-{target}-plugin.")]
