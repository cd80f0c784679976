"""The packages of the user's environment, and the other releases that could take their places."""

import contextlib
import datetime
import functools
import os
import re
from collections.abc import Mapping
from email.parser import HeaderParser
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from jaxlock import api, environment, hardware, platforms
from jaxlock._util import shell
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.environment import Distribution, Environment
from jaxlock.errors import JaxlockError
from jaxlock.record import normalise
from jaxlock.registry import releases
from jaxlock.registry.refusal import Refused
from jaxlock.registry.releases import Release, System
from jaxlock.registry.sources import Sources
from jaxlock.resolve import uv

PLUGIN = re.compile(r"jax-(cuda\d+|rocm\d*)-(plugin|pjrt)")


class Unavailable(JaxlockError):
    """A release cannot be installed here, or not beside the others."""


class Packages:
    def __init__(self, env: Environment, sources: Sources, scratch: Path) -> None:
        """Other releases are unpacked below `scratch`."""
        self.env, self.index, self._scratch = env, PackageIndex(sources), scratch
        self.installed = env.importable()
        self.versions = {name: each.version for name, each in self.installed.items()}
        python = ".".join(env.python_version.split(".")[:2])
        self.system = System(python, env.platform, hardware.detect().glibc)
        self._markers = platforms.marker_values(env.platform, env.python_version)
        self.releases = functools.cache(self._releases)
        self.why_it_stays = functools.cache(self._why_it_stays)
        self.distribution = functools.cache(self._distribution)
        self.declared = functools.cache(self._declared)
        self.required = functools.cache(self._required)

    def _releases(self, name: str) -> list[Release]:
        """Return the releases that a package may move to or be added in, oldest first."""
        if self.why_it_stays(name):
            return []
        every = self._on_the_index(name).values()
        is_pure = bool(every) and self.index.is_pure(name)
        usable = [x for x in every if x.wheel_for(self.system) or (is_pure and x.source)]
        usable = [x for x in usable if not x.is_yanked and (name != "jax" or self.jaxlib_for(x))]
        return [x for x in usable if not Version(x.version).is_prerelease] or usable

    def _on_the_index(self, name: str) -> Mapping[str, Release]:
        with contextlib.suppress(Refused):
            return self.index.all_releases(name)
        return {}

    def _why_it_stays(self, name: str) -> str | None:
        """Return why a package must be left as it is, or None if it may move or be added."""
        if not (dist := self.installed.get(name)):
            return None
        if dist.text("direct_url.json") and "conda" not in dist.text("INSTALLER"):
            return "it is editable, or was installed from a folder or a URL"
        on_path = map(Path, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
        if dist.info.parent not in site_folders(self.env) or dist.info.parent in on_path:
            return "it lies outside site-packages"
        base = self.env.base
        is_shared = base and (base.prefix / environment.RECORD_COPY).exists()
        if base and is_shared and dist.info.is_relative_to(base.prefix):
            return "it belongs to the shared environment below this layer"
        if not dist.files():
            return "its installer kept no list of its files"
        # A package of the same name on the index may then be a stranger's.
        return None if self.release(name, dist.version) else "the index does not have this build"

    def release(self, name: str, version: str) -> Release | None:
        with contextlib.suppress(KeyError, InvalidVersion):
            return self._on_the_index(name)[version]
        return None

    def date(self, name: str, version: str) -> datetime.date | None:
        """Return when a release came out. The index is not asked about a local package."""
        release = None if self.why_it_stays(name) else self.release(name, version)
        return release.earliest if release else None

    def as_of(self, name: str, day: datetime.date | None) -> Release | None:
        """Return the newest release that there was on a day."""
        dated = (x for x in self.releases(name)[::-1] if day and x.earliest and x.earliest <= day)
        return next(dated, None)

    def nearest_first(self, name: str, version: str) -> list[Release]:
        """Return a package's releases by their distance from one, with the later of two first."""
        every = self.releases(name)
        older = [x for x in every[::-1] if Version(x.version) < Version(version)]
        ranked = [*enumerate(every[len(older) :]), *enumerate(older, 1)]
        return [release for _, release in sorted(ranked, key=lambda pair: pair[0])]

    def between(self, name: str, start: str, end: str) -> list[Release]:
        """Return the releases after `start`, up to and including `end`, in that order."""
        low, high = sorted(map(Version, (start, end)))
        every = [x for x in self.releases(name) if low <= Version(x.version) <= high]
        every = [x for x in every if Version(x.version) != Version(start)]
        return every if Version(start) < Version(end) else every[::-1]

    def jaxlib_for(self, jax: Release) -> str | None:
        """Return the jaxlib that came out with a release of jax, if it can be installed here."""
        known = api.load().release(jax.version)
        wanted = known.beside.get("jaxlib", jax.version) if known else jax.version
        found = self.release("jaxlib", wanted)
        return found.version if found and found.wheel_for(self.system) else None

    def _distribution(self, name: str, version: str) -> Distribution:
        """Return a release's files. Any but the installed one is unpacked, or built, for that."""
        if version == self.versions.get(name):
            return self.installed[name]
        folder, pin = self._scratch / "releases" / f"{name}-{version}", f"{name}=={version}"
        ran = uv.install_into(folder, [pin], self.env.python, self.index.sources)
        found = next((x for x in environment.distributions(folder) if x.name == name), None)
        if ran.status or not found:
            raise Unavailable(f"{shell.quote(pin)} does not install: {ran.tail(2)}")
        return found

    def all_in(self, versions: Mapping[str, str]) -> dict[str, Distribution]:
        return {name: self.distribution(name, version) for name, version in versions.items()}

    def _declared(self, name: str, version: str) -> list[Requirement]:
        """Return all that a release requires, under any extra or marker."""
        release = None if version == self.versions.get(name) else self.release(name, version)
        if not (wheel := release and release.wheel_for(self.system)):
            dist = self.distribution(name, version)
            text = dist.text("METADATA") or dist.text("PKG-INFO")
            return releases.requirements(HeaderParser().parsestr(text))
        try:
            if release and (obstacle := self.index.obstacle(release, self.system, {})):
                raise Unavailable(f"{name} {version} {obstacle}")
            return releases.requirements(releases.metadata(wheel, self.index.sources))
        except Refused as refusal:
            raise Unavailable(str(refusal)) from None

    def _required(self, name: str, version: str, *extras: str) -> list[Requirement]:
        """Return what a release requires on this machine, with these extras."""

        def applies(need: Requirement, extra: str) -> bool:
            with contextlib.suppress(ValueError):
                return not need.marker or need.marker.evaluate(self._markers | {"extra": extra})
            return False

        chosen = ["", *extras]
        needs = (x for x in self.declared(name, version) if normalise(x.name) != name)
        return [need for need in needs if any(applies(need, extra) for extra in chosen)]


def allows(need: Requirement, version: str) -> bool:
    with contextlib.suppress(InvalidVersion):
        return need.specifier.contains(Version(version), prereleases=True)
    return True


def site_folders(env: Environment) -> list[Path]:
    """Return the folders that installers fill, in the order in which Python searches them."""
    return [x for x in env.search_path if x.name in ("site-packages", "dist-packages")]
