"""The packages that `doctor` examines: those of an environment, or of a pasted list."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from jaxlock import environment, platforms
from jaxlock._util.versions import release_of
from jaxlock.api import Release
from jaxlock.environment import Distribution, Environment
from jaxlock.errors import UsageError
from jaxlock.formats.package_list import NAME, json_as_pins, parse_row
from jaxlock.libraries import NUMERICAL
from jaxlock.record import normalise

__all__ = ["Stack", "of_environment", "of_list"]
_UNVERSIONED = re.compile(rf"(?:-e .*#egg=({NAME})|({NAME})(?: @ | *[<>~!]=?|$))")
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

    def can_install_jaxlib(self, release: Release) -> bool:
        """Whether that release's jaxlib has a wheel for this Python, or any if that is unknown."""
        python = ".".join((self.python or "").split(".")[:2])
        return python in release.wheel_pythons if python else bool(release.wheel_pythons)

    def demands(self, package: str, on: str = "", extra: str = "") -> dict[str, SpecifierSet]:
        """Return what a package requires of those whose names start with `on`."""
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
        if not self.env or self.env.platform not in platforms.SYSTEMS:
            return {}
        return platforms.marker_values(self.env.platform, self.env.python_version)


def allows(specifier: SpecifierSet | str, version: str) -> bool:
    """Whether a version's release meets a specifier. One that cannot be read is taken to."""
    try:
        return SpecifierSet(str(specifier)).contains(Version(version).base_version)
    except InvalidVersion:
        return True


def of_environment(env: Environment) -> Stack:
    found = env.importable()
    versions = {name: dist.version for name, dist in found.items()}
    # Some conda builds leave no metadata that pip would see.
    for name in ("jax", "jaxlib", *NUMERICAL):
        if name not in versions and (meta := environment.conda_packages(env.prefix).get(name)):
            versions[name] = str(meta.get("version"))
    conda = "jaxlib" in found and "conda" in found["jaxlib"].text("INSTALLER")
    return Stack(versions, env.python_version, env, found, conda=conda)


def of_list(blocks: Iterable[str]) -> Stack:
    """Read what pip, uv or conda printed, given in pieces that end where lines do."""
    versions: dict[str, str] = {}
    unversioned, conda = set(), False
    for line in _rows(blocks):
        conda |= "conda-forge" in line or line.startswith("# packages in environment")
        if row := parse_row(line):
            name, version = normalise(row.name), row.version
            differs = release_of(versions.get(name, version)) != release_of(version)
            if name in ("jax", "jaxlib") and differs:
                message = f"the list has {name} twice, as {versions[name]} and as {version}"
                raise UsageError(message, "Give the list of one environment.")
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
    return Stack(versions, python, unversioned=frozenset(unversioned - {*versions}), conda=conda)


_TIP = "Give what `pip freeze`, `pip list` or `conda list` prints. For an error, use `explain`."


def _rows(blocks: Iterable[str]) -> Iterator[str]:
    for block in blocks:
        yield from (pin[:400] for pin in json_as_pins(block))
        yield from (line[:400].strip(" \t>|`\"'") for line in block.splitlines())
