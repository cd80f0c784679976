"""The packages that `doctor` examines: those of an environment, or of a pasted list."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from jaxlock import environment, platforms
from jaxlock.environment import Distribution, Environment
from jaxlock.errors import UsageError
from jaxlock.formats import pixi_deferred
from jaxlock.record import normalise, numbers

_NAME = r"[A-Za-z0-9][\w.-]{0,99}"
_VERSION = r"v?(\d[\w.+!]{0,60})"
_ROWS = [
    re.compile(form)
    for form in (
        # pip freeze, conda's exports, and what uv prints
        rf"(?:[-+] +)?(?:[\w./-]+::)?({_NAME})(?:\[[\w,-]*\])? *={{1,3}} *{_VERSION}(?:[=\s;\\]|$)",
        # a wheel or a conda package, by its address
        rf"(?:\S+ @ )?\S*/(\w+)-{_VERSION}-[^/\s]+\.whl",
        rf"\S*/({_NAME})-{_VERSION}-[^-/\s]+\.(?:conda|tar\.bz2)",
        rf"\S+ @ \S*{pixi_deferred.IN_URL}",
        # pip list, conda list, and jax.print_environment_info()
        rf"({_NAME}):?[\s|,;]+{_VERSION}(?:[\s|,;]|$)",
    )
]
_UNVERSIONED = re.compile(rf"(?:-e .*#egg=({_NAME})|({_NAME})(?: @ | *[<>~!]=?|$))")
_MOST_PACKAGES = 20_000


@dataclass(frozen=True)
class Stack:
    versions: dict[str, str]
    python: str | None = None
    env: Environment | None = None
    distributions: dict[str, Distribution] = field(default_factory=dict)
    unversioned: frozenset[str] = frozenset()
    """Those that a pasted list names with no version."""
    conda: bool = False

    @property
    def jax(self) -> str:
        return self.versions["jax"]

    @property
    def plugins(self) -> list[str]:
        return sorted(x for x in self.versions if re.fullmatch(r"jax-cuda\d+-(plugin|pjrt)", x))

    @cached_property
    def metadata(self) -> dict[str, str]:
        return {k: x.text("METADATA") or x.text("PKG-INFO") for k, x in self.distributions.items()}

    def demands(self, package: str, on: str = "", extra: str = "") -> dict[str, SpecifierSet]:
        """What a package declares, of those whose names start with `on`."""
        found: dict[str, SpecifierSet] = {}
        head = self.metadata.get(package, "").partition("\n\n")[0]
        for text in re.findall(rf"(?mi)^Requires-Dist: ({on.replace('-', '.')}.*)", head):
            with contextlib.suppress(InvalidRequirement, ValueError):
                each = Requirement(text.strip())
                if not each.marker or each.marker.evaluate(self._markers | {"extra": extra}):
                    name = normalise(each.name)
                    found[name] = found.get(name, SpecifierSet()) & each.specifier
        return found

    @cached_property
    def _markers(self) -> dict[str, str]:
        known = self.env and self.env.platform in platforms.SYSTEMS
        return (
            platforms.marker_values(self.env.platform, self.env.python_version)
            if self.env and known
            else {}
        )


def allows(specifier: SpecifierSet | str, version: str) -> bool:
    """A version that cannot be read gets the benefit of the doubt."""
    try:
        return SpecifierSet(str(specifier)).contains(Version(version).base_version)
    except InvalidVersion:
        return True


def release_of(version: str) -> tuple[int, ...]:
    return numbers(re.split(r"[^\d.]", version)[0])


def of_environment(env: Environment) -> Stack:
    found = env.importable()
    versions = {name: dist.version for name, dist in found.items()}
    # Some conda builds leave no metadata that pip would see.
    for name in ("jax", "jaxlib", "numpy", "scipy"):
        if name not in versions and (meta := environment.conda_packages(env.prefix).get(name)):
            versions[name] = str(meta.get("version"))
    conda = "jaxlib" in found and "conda" in found["jaxlib"].text("INSTALLER")
    return Stack(versions, env.python_version, env, found, conda=conda)


def of_list(blocks: Iterable[str]) -> Stack:
    versions: dict[str, str] = {}
    unversioned, conda = set(), False
    for line in _rows(blocks):
        conda |= "conda-forge" in line or line.startswith("# packages in environment")
        if found := next(filter(None, (form.match(line) for form in _ROWS)), None):
            name, version = normalise(found[1]), found[2].rstrip(".")
            if name in ("jax", "jaxlib") and release_of(versions.get(name, version)) != release_of(
                version
            ):
                raise UsageError(
                    f"the list has {name} twice, as {versions[name]} and as {version}",
                    "Give the list of one environment.",
                )
            versions.setdefault(name, version)
        elif found := _UNVERSIONED.match(line):
            unversioned.add(normalise(found[1] or found[2]))
        if len(versions) + len(unversioned) > _MOST_PACKAGES:
            raise UsageError("this is too long for a list of packages", _TIP)
    if "jax" in unversioned - versions.keys():
        raise UsageError("the list gives no version for jax", "Give the output of `pip list`.")
    if "jax" not in versions:
        raise UsageError("found no version of jax in the list", _TIP)
    python = versions.pop("python", None)
    return Stack(
        versions, python, unversioned=frozenset(unversioned - versions.keys()), conda=conda
    )


_TIP = "Give what `pip freeze`, `pip list` or `conda list` prints. For an error, use `explain`."


def _rows(blocks: Iterable[str]) -> Iterator[str]:
    for block in blocks:
        for entry in re.findall(r"\{[^{}]*\}", block):  # pip list --format=json, conda list --json
            with contextlib.suppress(ValueError, KeyError, RecursionError):
                yield "{name}=={version}".format_map(json.loads(entry))[:400]
        yield from (line[:400].strip(" \t>|`\"'") for line in block.splitlines())
