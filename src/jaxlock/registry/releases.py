"""A project's releases on the first index: their days, their files and what they require."""

import contextlib
import datetime
import io
import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from email.message import Message
from email.parser import HeaderParser

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from jaxlock import files
from jaxlock.record import normalise, numbers
from jaxlock.registry import index
from jaxlock.registry.http import Client, Missing
from jaxlock.registry.index import Link
from jaxlock.registry.sources import Sources

_PLATFORM_TAGS = {
    "linux-64": r"manylinux.*_x86_64",
    "linux-aarch64": r"manylinux.*_aarch64",
    "osx-64": r"macosx.*_(x86_64|universal2)",
    "osx-arm64": r"macosx.*_(arm64|universal2)",
    "win-64": r"win_amd64",
}


@dataclass(frozen=True)
class Release:
    version: str
    links: tuple[Link, ...]

    @property
    def day(self) -> datetime.date:
        """Of its first file, or today on an index that gives no dates."""
        days = [datetime.date.fromisoformat(x.uploaded[:10]) for x in self.links if x.uploaded]
        return min(days, default=datetime.date.today())

    @property
    def wheels(self) -> list[Link]:
        return [link for link in self.links if link.filename.endswith(".whl")]

    def wheel(self, python: str, platform: str) -> Link | None:
        minor = numbers(python)[1]
        for link in self.wheels:
            for tag in parse_wheel_filename(link.filename)[3]:
                built_for = re.fullmatch(r"(?:cp|py)3(\d*)", tag.interpreter)
                if built_for and re.fullmatch(f"any|{_PLATFORM_TAGS[platform]}", tag.platform):
                    stable = tag.abi in ("none", "abi3") and int(built_for[1] or 0) <= minor
                    if stable or tag.abi in (f"cp3{minor}", f"cp3{minor}m"):
                        return link
        return None


def _client(sources: Sources) -> contextlib.closing[Client]:
    return contextlib.closing(Client(sources.for_wheels, sources.index_addresses()))


def of(name: str, sources: Sources) -> dict[str, Release]:
    """By version, oldest first, without pre-releases and yanked files."""
    page = index.project_page(sources.index_addresses()[0], normalise(name))
    found: dict[Version, list[Link]] = defaultdict(list)
    with _client(sources) as client:
        for link in index.links(client, page):
            parse = parse_wheel_filename if link.filename.endswith(".whl") else parse_sdist_filename
            with contextlib.suppress(ValueError):  # eggs and installers
                version = parse(link.filename)[1]
                if not link.yanked and not version.is_prerelease:
                    found[version].append(link)
    return {str(v): Release(str(v), tuple(found[v])) for v in sorted(found)}


def metadata(wheel: Link, sources: Sources) -> Message:
    """From beside the wheel where the index serves it there, else from inside."""
    kept = files.cache_dir() / "metadata" / f"{wheel.sha256 or wheel.filename}.txt"
    if not kept.exists():
        with _client(sources) as client:
            try:
                with client.request("GET", wheel.address + ".metadata") as response:
                    text = response.content
            except Missing:
                with client.request("GET", wheel.address) as response:
                    archive = zipfile.ZipFile(io.BytesIO(response.content))
                names = (n for n in archive.namelist() if n.endswith(".dist-info/METADATA"))
                text = archive.read(min(names, key=len))
        files.write_text(kept, text.decode(errors="replace"))
    return HeaderParser().parsestr(files.read_text(kept))


def requirements(found: Message) -> list[Requirement]:
    """Less those that old tools wrote in a form that is no longer valid."""
    parsed = []
    for text in found.get_all("Requires-Dist", ()):
        with contextlib.suppress(InvalidRequirement):
            parsed.append(Requirement(text))
    return parsed
