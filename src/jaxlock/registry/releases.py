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
from jaxlock.formats import filed_under
from jaxlock.record import Record, Wheel, normalise, numbers
from jaxlock.registry import places, refusal, wheel_metadata
from jaxlock.registry.http import local_path
from jaxlock.registry.index import Link
from jaxlock.registry.sources import Sources

_OLD_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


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

    @property
    def day(self) -> datetime.date:
        """The date of its first file, or today on an index that gives no dates."""
        days = [datetime.date.fromisoformat(x.uploaded[:10]) for x in self.links if x.uploaded]
        return min(days, default=datetime.date.today())

    def is_within(self, cutoff: datetime.date | str | None) -> bool:
        """Whether it came out by that day. No cutoff admits every release."""
        return not cutoff or str(self.day) <= str(cutoff)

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


def look_up(name: str, sources: Sources, *, every: bool = False) -> dict[str, Release]:
    """Return a package's releases, oldest first. `every` adds pre-releases and yanked files."""
    found: dict[Version, list[Link]] = defaultdict(list)
    for link in places.links(normalise(name), sources):
        with contextlib.suppress(ValueError):  # eggs and installers
            version = _version_in(link.filename)
            if every or not (link.yanked or version.is_prerelease):
                found[version].append(link)
    return {str(v): Release(str(v), tuple(found[v])) for v in sorted(found)}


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


def _version_in(filename: str) -> Version:
    if filename.endswith(".whl") and filename.count("-") in (4, 5):
        return _version(filename.split("-")[1])  # a package may have thousands, so tags can wait
    return parse_sdist_filename(filename)[1]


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
