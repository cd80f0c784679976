"""A project's releases on the user's indexes: their dates, their files and what they require."""

import contextlib
import datetime
import functools
import hashlib
import threading
from collections import defaultdict
from dataclasses import dataclass
from email.message import Message
from email.parser import HeaderParser

from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import Tag, compatible_tags, cpython_tags, mac_platforms
from packaging.utils import BuildTag, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from jaxlock import platforms
from jaxlock._util import cache, files
from jaxlock._util.places import CACHED_METADATA
from jaxlock.errors import JaxlockError
from jaxlock.formats import filed_under
from jaxlock.record import Record, Wheel, normalise, numbers
from jaxlock.registry import places, refusal, wheel_metadata
from jaxlock.registry.http import local_path
from jaxlock.registry.index import Link
from jaxlock.registry.sources import Sources

_OLD_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


class Undated(JaxlockError):
    def __init__(self, filename: str) -> None:
        super().__init__(
            f"the index gives no upload date for {filename}",
            "This needs an index that gives upload dates (PEP 700).",
        )


@dataclass(frozen=True)
class System:
    """The properties that decide which wheel an installer takes. None means a recent system."""

    python: str
    platform: str
    glibc: str | None = None
    macos: str | None = None

    @staticmethod
    def oldest(record: Record, platform: str, python: str) -> "System":
        """Return the oldest system of this platform on which a record installs."""
        return _shared_system(python, platform, record.request.glibc, record.request.macos)

    @functools.cached_property
    def preference(self) -> dict[Tag, int]:
        """The rank of each wheel tag that this system can install. The best has the lowest."""
        kernel, machine = platforms.SYSTEMS[self.platform]
        systems = ["win_amd64"] if kernel == "win32" else []
        if kernel == "darwin":
            systems += mac_platforms((numbers(self.macos or "26")[0], 0), machine)
        for minor in range(numbers(self.glibc or "2.50")[1], 4, -1) if kernel == "linux" else ():
            names = filter(None, (f"manylinux_2_{minor}", _OLD_MANYLINUX.get(minor)))
            systems += (f"{name}_{machine}" for name in names)
        python = numbers(self.python)[:2]
        abi = f"cp3{python[1]}"
        tags = [
            *cpython_tags(python, [abi + "m" * (python < (3, 8))], systems),
            *compatible_tags(python, abi, systems),
        ]
        return {tag: rank for rank, tag in reversed([*enumerate(tags)])}


@dataclass(frozen=True)
class Release:
    version: str
    links: tuple[Link, ...]
    follows: datetime.date | None = None
    """The date of the nearest lower version that has one."""

    @property
    def uploaded(self) -> datetime.date | None:
        """The date of its first file, or None if the index dates none of them."""
        first = min((link.uploaded[:10] for link in self.links if link.uploaded), default=None)
        return datetime.date.fromisoformat(first) if first else None

    @property
    def day(self) -> datetime.date:
        """The same, for work that cannot do without it. Raises Undated."""
        if not (day := self.uploaded):
            raise Undated(self.links[0].filename)
        return day

    @property
    def earliest(self) -> datetime.date | None:
        """Its date or, with none, that of the version before it, which it is taken to follow."""
        return self.uploaded or self.follows

    def is_within(self, cutoff: datetime.date | str | None) -> bool:
        """Whether nothing shows that it came out after that day. No cutoff admits every release."""
        return not cutoff or str(self.earliest or "") <= str(cutoff)

    @property
    def is_yanked(self) -> bool:
        return all(link.yanked for link in self.links)

    @property
    def wheels(self) -> list[Link]:
        return [link for link in self.links if link.filename.endswith(".whl")]

    @property
    def source(self) -> Link | None:
        return next((link for link in self.links if not link.filename.endswith(".whl")), None)

    def wheel(self, python: str, platform: str) -> Link | None:
        return self.wheel_for(_shared_system(python, platform))

    def wheel_for(self, system: System) -> Link | None:
        """Return the wheel that an installer takes: the best tag, and then the last build."""
        fitting = [
            (-system.preference[tag], build, number)
            for number, link in enumerate(self.wheels)
            for build, tags in [_build_and_tags(link.filename.split("-", 2)[2])]
            for tag in tags & system.preference.keys()
        ]
        return self.wheels[max(fitting)[2]] if fitting else None


@functools.cache
def _build_and_tags(ending: str) -> tuple[BuildTag, frozenset[Tag]]:
    """Read what follows the version in a wheel's name. Few of these differ between releases."""
    try:
        return parse_wheel_filename(f"x-0-{ending}")[2:]
    except ValueError:
        return (), frozenset()


#: A System works out its table of wheel tags on first use, so equal ones are one object.
_shared_system = functools.cache(System)


class _ByVersion(dict[str, Release]):
    def __missing__(self, version: str) -> Release:
        """Find 1.0 under 1.0.0 too, since the files of one release may spell it both ways."""
        for release in self.values():
            if _version(release.version) == _version(version):
                return release
        raise KeyError(version)


def look_up(name: str, sources: Sources, *, every: bool = False) -> dict[str, Release]:
    """Return a package's releases, oldest first. `every` adds pre-releases and yanked files."""
    found: dict[Version, list[Link]] = defaultdict(list)
    for link in places.links(normalise(name), sources):
        with contextlib.suppress(ValueError):  # eggs and installers
            version = _version_in(link.filename, name)
            if every or not (link.yanked or version.is_prerelease):
                found[version].append(link)
    releases, before = _ByVersion(), None
    for version in sorted(found):
        releases[str(version)] = release = Release(str(version), tuple(found[version]), before)
        before = release.earliest
    return releases


class ReleaseCache:
    """Every release of each package that is asked for, read from the index only once."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._releases: dict[str, dict[str, Release]] = {}
        self._fetching: dict[str, threading.Lock] = {}

    def all_releases(self, name: str) -> dict[str, Release]:
        with self._fetching.setdefault(name, threading.Lock()):
            if name not in self._releases:
                self._releases[name] = look_up(name, self.sources, every=True)
        return self._releases[name]

    def partly_undated(self) -> set[str]:
        """Return the packages that were read so far and have a file with no upload date."""
        return {name for name in [*self._releases] if False in self._dating(name)}

    def has_shown_no_date(self) -> bool:
        """Whether files were read, and none of them had an upload date."""
        return {each for name in [*self._releases] for each in self._dating(name)} == {False}

    def _dating(self, name: str) -> set[bool]:
        return {bool(x.uploaded) for each in self._releases[name].values() for x in each.links}


def _version_in(filename: str, name: str) -> Version:
    if filename.endswith(".whl") and filename.count("-") in (4, 5):
        return _version(filename.split("-")[1])  # a package may have thousands, so tags can wait
    found, version = parse_sdist_filename(filename)
    if found.startswith(f"{normalise(name)}-"):  # cffi-1.0.2-2.tar.gz is not version 2 of cffi
        return _version(filename[len(name) + 1 :].removesuffix(".tar.gz").removesuffix(".zip"))
    return version


_version = functools.cache(Version)


def locked(name: str, version: str, link: Link, sources: Sources) -> Wheel:
    """Return a file's entry for a record. If the index gives no hash, the file is hashed."""
    sha256, size = link.sha256, link.size
    if not (sha256 and size):
        client = places.client(sources)
        with refusal.noticed(link.filename, sources):
            size = size or client.size(link.address)
            sha256 = sha256 or client.sha256(link.address)
    return Wheel(name, version, link.filename, sha256, size, filed_under(link.address))


def metadata(wheel: Link, sources: Sources) -> Message:
    """Return a wheel's METADATA, from the index's separate file or else from the wheel."""
    if path := local_path(wheel.address):
        return HeaderParser().parsestr(wheel_metadata.inside(path).decode(errors="replace"))
    key = wheel.sha256 or hashlib.sha256(wheel.address.encode()).hexdigest()
    kept = cache.cache_dir() / CACHED_METADATA / f"{key}.txt"
    found = HeaderParser().parsestr(
        files.decoded(kept.read_bytes(), "replace") if kept.exists() else ""
    )
    if "Name" not in found:
        with refusal.noticed(wheel.filename, sources):
            text = wheel_metadata.fetch(places.client(sources), wheel).decode(errors="replace")
        files.write_text(kept, text)
        found = HeaderParser().parsestr(files.read_text(kept))
    return found


def requirements(found: Message) -> list[Requirement]:
    """Return the requirements in METADATA, without those whose syntax is no longer valid."""
    parsed = []
    for text in found.get_all("Requires-Dist", ()):
        with contextlib.suppress(InvalidRequirement):
            parsed.append(Requirement(text))
    return parsed
