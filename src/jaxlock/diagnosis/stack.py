"""The packages that `doctor` examines: those of an environment, or of a pasted list."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from jaxlock import environment, platforms
from jaxlock._util.versions import release_of
from jaxlock.api import Release
from jaxlock.diagnosis import gpus, stated_versions
from jaxlock.diagnosis.known_failures import GpuFamily
from jaxlock.environment import Distribution, Environment
from jaxlock.errors import UsageError
from jaxlock.formats.package_list import NAME, json_as_pins, parse_row
from jaxlock.libraries import NUMERICAL
from jaxlock.record import normalise

__all__ = ["Stack", "of_environment", "of_list"]
_UNVERSIONED = re.compile(rf"(?:-e .*#egg=({NAME})|({NAME})(?: @ | *[<>~!]=?|$))")
_DRIVER = re.compile(r"(?i)\b(?:driver(?: version)?|nvidia-smi)[: ]+(\d{3}\.[\d.]*\d)")
_HARDWARE = re.compile(r"(?i)gpu|nvidia\s|[rg]tx|tesla|jetson|tegra")
_MOST_PACKAGES, _MOST_COPIES, _LONGEST = 20_000, 4, 2_000
_TIP = "Give what `pip freeze`, `pip list` or `conda list` prints. For an error, use `explain`."


@dataclass(frozen=True)
class Stack:
    versions: dict[str, str]
    python: str | None = None
    env: Environment | None = None
    distributions: dict[str, Distribution] = field(default_factory=dict)
    unversioned: frozenset[str] = frozenset()
    """Those that a pasted list names with no version."""
    conda: bool = False
    doubled: dict[str, list[str]] = field(default_factory=dict)
    """The packages that a pasted list has in several versions. The first version is judged."""
    driver: str | None = None
    """The version of NVIDIA's driver, where a pasted list gives it."""
    gpu: GpuFamily | None = None
    """The family of the GPU that a pasted list names."""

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

    def optional(self, package: str) -> dict[str, list[tuple[str, SpecifierSet]]]:
        """Return what a package requires only under its extras, each bound with its extra."""
        found: dict[str, list[tuple[str, SpecifierSet]]] = {}
        head, always = self.metadata.get(package, "").partition("\n\n")[0], self.demands(package)
        for extra in dict.fromkeys(re.findall(r"extra *== *['\"]([\w.-]+)", head)):
            for name, bound in self.demands(package, extra=extra).items():
                if always.get(name) != bound:
                    found.setdefault(name, []).append((extra, bound))
        return found

    @cached_property
    def _markers(self) -> dict[str, str]:
        if not self.env or self.env.platform not in platforms.SYSTEMS:
            return {}
        return platforms.marker_values(self.env.platform, self.env.python_version)


def of_environment(env: Environment) -> Stack:
    found, prefix = env.importable(), (env.base or env).prefix
    versions = {name: dist.version for name, dist in found.items()}
    # Some conda builds leave no metadata that pip would see.
    for name in ("jax", "jaxlib", *NUMERICAL):
        if name not in versions and (meta := environment.conda_packages(prefix).get(name)):
            versions[name] = str(meta.get("version"))
    conda = "jaxlib" in found and "conda" in found["jaxlib"].text("INSTALLER")
    return Stack(versions, env.python_version, env, found, conda=conda)


def of_list(blocks: Iterable[str]) -> Stack:
    """Read what an installer printed or a person typed, given in pieces that end where lines do."""
    given: dict[str, list[str]] = {}
    unversioned, conda, driver, gpu = set(), False, None, None
    for line in _rows(blocks):
        conda |= "conda-forge" in line or line.startswith("# packages in environment")
        if said := _DRIVER.search(line):
            driver = said[1]
        gpu = gpu or (gpus.named_in(line) if _HARDWARE.search(line) else None)
        for name, version in (pairs := _stated_in(line)):
            known = given.setdefault(name, [])
            if release_of(version) not in map(release_of, known) and len(known) < _MOST_COPIES:
                # What pip put into a conda environment has overwritten conda's own files.
                known.insert(0 if line.endswith("pypi") else len(known), version)
        if not pairs and (found := _UNVERSIONED.match(line)):
            unversioned.add(normalise(found[1] or found[2]))
        if len(given) + len(unversioned) > _MOST_PACKAGES:
            raise UsageError("this is too long for a list of packages", _TIP)
    if "jax" in unversioned - given.keys():
        raise UsageError("the list gives no version for jax", "Give the output of `pip list`.")
    if "jax" not in given:
        raise UsageError("found no version of jax in the list", _TIP)
    if len(given) == 1 and len(given["jax"]) > 1:
        message = f"the list has only jax, and has it twice: as {' and '.join(given['jax'])}"
        raise UsageError(message, "Give the whole list of one environment.")
    python = next(iter(given.pop("python", ())), None)
    return Stack(
        {name: versions[0] for name, versions in given.items()},
        python,
        unversioned=frozenset(unversioned - {*given}),
        conda=conda,
        doubled={name: versions for name, versions in given.items() if len(versions) > 1},
        driver=driver,
        gpu=gpu,
    )


def _stated_in(line: str) -> list[tuple[str, str]]:
    """Return the packages and versions in a line, which may be a tool's row or a sentence."""
    row = parse_row(line)
    first = [(stated_versions.package_called(row.name), row.version)] if row else []
    if line.startswith("#") or (row and row.form in ("url", "installed")):
        return first
    typed = [*stated_versions.in_line(line.partition(" #")[0], is_list=True)]
    return [pair for pair in first if pair[0] not in dict(typed)] + typed


def _rows(blocks: Iterable[str]) -> Iterator[str]:
    last = ""
    for block in blocks:
        yield from (pin[:400] for pin in json_as_pins(block))
        yield from (
            f"{name}=={version}" for name, version in stated_versions.shown_by_pip(last + block)
        )
        last = block[block.rfind("\n", 0, -1) + 1 :]  # a block may end between name and version
        yield from (line[:_LONGEST].strip(" \t>|`\"'") for line in block.splitlines())
