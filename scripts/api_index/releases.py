"""The releases that the index covers, and their source."""

import contextlib
import email
import functools
import io
import re
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from jaxlock._util import files
from jaxlock._util.cache import cache_dir
from jaxlock.record import numbers
from jaxlock.registry import releases, sources
from jaxlock.registry.http import Client


@dataclass(frozen=True)
class Published(releases.Release):
    @property
    def date(self) -> str:
        return self.day.isoformat()

    @property
    def yanked(self) -> bool:
        return all(link.yanked for link in self.links)

    @property
    def python(self) -> str | None:
        """A Python that it has a Linux wheel for, as near to 3.11 as possible."""
        names = " ".join(link.filename for link in self.links)
        minors = map(int, re.findall(r"-cp3(\d+)-cp\d+m?-manylinux\S*x86_64", names))
        nearest = min(minors, key=lambda minor: abs(minor - 11), default=None)
        return None if nearest is None else f"3.{nearest}"


def _client() -> "contextlib.closing[Client]":
    return contextlib.closing(Client(sources.public().for_wheels))


def workshop() -> Path:
    return cache_dir() / "index"


@functools.cache
def published(name: str) -> dict[str, Published]:
    """Return the final releases of a package, oldest first."""
    every = releases.look_up(name, sources.public(), every=True).items()
    return {v: Published(v, x.links) for v, x in every if re.fullmatch(r"\d+(\.\d+){2,}", v)}


def source(release: Published, module: str = "jax", wanted: str = ".*") -> Path:
    """Return a folder that holds the package and its METADATA. Nothing is built."""
    folder = workshop() / "source" / f"{module}-{release.version}"
    if folder.exists():
        return folder
    link = max(release.links, key=lambda each: each.filename.endswith(".whl"))
    with _client() as client, client.request("GET", link.address) as response:
        contents = _unpacked(link.filename, response.content)
    with files.staged(folder) as temporary:
        temporary.mkdir(exist_ok=True)  # a release may have none of the files
        for name, data in contents.items():
            if re.fullmatch(rf"{module}(/\w+)+\.py", name) and re.fullmatch(wanted, name):
                (temporary / name).parent.mkdir(parents=True, exist_ok=True)
                (temporary / name).write_bytes(data)
        (temporary / "METADATA").write_text(_metadata(contents), "utf-8")
    return folder


def _unpacked(filename: str, data: bytes) -> dict[str, bytes]:
    if filename.endswith(".whl"):
        with zipfile.ZipFile(io.BytesIO(data)) as wheel:
            return {name: wheel.read(name) for name in wheel.namelist()}
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        opened = ((each.name, archive.extractfile(each)) for each in archive if each.isfile())
        return {name.partition("/")[2]: file.read() for name, file in opened if file}


def _metadata(contents: dict[str, bytes]) -> str:
    """Return the requirements as METADATA. An old source release has them in another file."""
    name = next(x for x in contents if x.endswith("dist-info/METADATA") or x == "PKG-INFO")
    stated = email.message_from_bytes(contents[name])
    requires, condition = stated.get_all("Requires-Dist", []), ""
    listed = b"" if requires else contents.get("jax.egg-info/requires.txt", b"")
    for line in filter(None, listed.decode().splitlines()):
        if heading := re.fullmatch(r"\[([^:]*):?(.*)\]", line):
            parts = (heading[1] and f'extra == "{heading[1]}"', heading[2])
            condition = "; " + " and ".join(filter(None, parts))
        else:
            requires.append(line + condition)
    lines = [f"Requires-Python: {stated.get('Requires-Python', '')}"]
    return "\n".join([*lines, *(f"Requires-Dist: {each}" for each in requires)]) + "\n"


def requirements(folder: Path) -> tuple[str, list[str]]:
    """Return the Pythons and the packages that a release declares."""
    stated = email.message_from_string(files.read_text(folder / "METADATA"))
    return stated["Requires-Python"].strip(), stated.get_all("Requires-Dist", [])


def plugin_requirements(version: str) -> list[str]:
    """Return the requirements of the CUDA plugins of a jaxlib."""
    found: list[str] = []
    for name in ("jax-cuda12-plugin", "jax-cuda13-plugin"):
        if release := published(name).get(version):
            stated = releases.metadata(release.wheels[0], sources.public())
            found += stated.get_all("Requires-Dist", [])
    return found


def oldest_jaxlib(folder: Path) -> str | None:
    """Return the lower bound that `import jax` enforces, which old metadata does not state."""
    for name in ("version.py", "lib/__init__.py", "lib/xla_bridge.py"):
        path = folder / "jax" / name
        text = files.read_text(path) if path.exists() else ""
        if found := re.search(r"(?m)^_minimum_jaxlib_version\b[^=\n]*= *['\"(]([\d., ]+)", text):
            return ".".join(map(str, numbers(found[1])))
    return None
