"""The record: the exact files of one line and target on each platform, without URLs."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from packaging.version import Version

from jaxlock._util import sealed
from jaxlock._util.schema import matching
from jaxlock.errors import UsageError

__all__ = ["CondaPackage", "Package", "PlatformLock", "Record", "Request", "Wheel"]
# Records also arrive in bundles, and these values become paths and lines of requirements.
Word = Annotated[str, matching(r"\w[\w.+!-]*", "letters, digits and . _ + ! - only")]
Dotted = Annotated[str, matching(r"\d+(\.\d+)*", 'a version in quotes, such as "2.28"')]
Sha256 = Annotated[str, matching(r"[0-9a-f]{64}", "a SHA-256 in hexadecimal")]
Md5 = Annotated[str, matching(r"[0-9a-f]{32}", "an MD5 in hexadecimal")]

#: conda's tools for installing and building. A project's requirements decide their versions.
INSTALLERS = ("pip", "setuptools", "wheel")
#: The conda packages that have another name on the index.
INDEX_NAMES = {"python-flatbuffers": "flatbuffers"}


@functools.cache
def normalise(name: str) -> str:
    """Return a Python package's name as indexes spell it, by PEP 503."""
    # packaging's canonicalize_name would import packaging.tags, and so slow the start of `explain`.
    return re.sub(r"[-_.]+", "-", name).lower()


def numbers(version: str) -> tuple[int, ...]:
    """Return the parts of a dotted version. To compare two versions, use packaging's Version."""
    return tuple(int(part) for part in re.findall(r"\d+", version))


@functools.lru_cache(maxsize=10_000)
def name_in(spec: str) -> str:
    """Return the name of the package in a conda spec or a Python requirement."""
    return re.split(r"[^\w.-]", spec.strip(), maxsplit=1)[0]


def beside_pip(python: str) -> tuple[str, ...]:
    """Return the conda bounds that keep conda's pip from bringing its own `packaging`.

    Before Python 3.13, conda's pip brings wheel. From 0.46, that brings conda's packaging, which
    would replace the locked wheel of that name.
    """
    return ("wheel <0.46",) if Version(python) < Version("3.13") else ()


@dataclass(frozen=True)
class CondaPackage:
    name: Word
    version: Word
    build: Word
    build_number: int
    subdir: Word
    filename: Word
    sha256: Sha256
    md5: Md5
    size: int
    depends: tuple[str, ...] = ()
    python_site_packages_path: str | None = None
    license: str | None = None


@dataclass(frozen=True)
class PatchedFrom:
    """The wheel on the index from which a patched one is built, and the patch."""

    version: Word
    filename: Word
    sha256: Sha256
    size: int
    diff: str


@dataclass(frozen=True)
class Wheel:
    name: Word
    version: Word
    filename: Word
    sha256: Sha256
    size: int
    blake2b: str | None = None
    """The public index files a wheel under this hash, so it gives the path without the host."""
    requires: tuple[str, ...] = ()
    """What it needs on this platform, with markers and extras already evaluated."""
    patched_from: PatchedFrom | None = None
    """Set if no index has this wheel, because it is built with one of a project's patches."""

    @property
    def original(self) -> "Wheel":
        """The file that an index has: this one, or the one that it is built from."""
        if not (own := self.patched_from):
            return self
        return Wheel(
            self.name, own.version, own.filename, own.sha256, own.size, None, self.requires
        )

    @property
    def is_source(self) -> bool:
        """A pure-Python release with no wheel, which the installer builds."""
        return not self.filename.endswith(".whl")


Package = CondaPackage | Wheel


def importable(conda: Iterable[CondaPackage]) -> dict[str, str]:
    """Return the versions of the Python packages among these, by their names on the index."""
    python = (package for package in conda if "python" in map(name_in, package.depends))
    return {INDEX_NAMES.get(p.name, normalise(p.name)): p.version for p in python}


@dataclass(frozen=True)
class Request:
    """What the solver was asked for."""

    python: Dotted
    pypi: tuple[str, ...]
    conda: tuple[str, ...] = ()
    cutoff: str | None = None
    """The last day, in UTC, whose Python packages count."""
    glibc: Dotted | None = None
    macos: Dotted | None = None
    from_conda: tuple[str, ...] = ()
    """Python packages that conda-forge supplies in place of wheels. The cutoff covers them."""
    from_source: tuple[str, ...] = ()
    """The exact pins of `pypi`, by name, that have no wheel."""


@dataclass(frozen=True)
class PlatformLock:
    conda: tuple[CondaPackage, ...]
    wheels: tuple[Wheel, ...]

    @property
    def packages(self) -> tuple[Package, ...]:
        return (*self.conda, *self.wheels)

    @property
    def versions(self) -> dict[str, str]:
        """By normalised name, wherever a package comes from."""
        return {normalise(package.name): package.version for package in self.packages}

    @property
    def wheel_versions(self) -> dict[str, str]:
        return {wheel.name: wheel.version for wheel in self.wheels}

    @property
    def python_packages(self) -> dict[str, str]:
        """The versions of the wheels, and of the conda packages that an import finds."""
        return importable(self.conda) | self.wheel_versions


@dataclass(frozen=True)
class Record:
    line: Word
    target: Word
    request: Request
    platforms: dict[Word, PlatformLock]
    driver: Dotted | None = None
    """The oldest NVIDIA driver that runs it."""

    @functools.cached_property
    def digest(self) -> str:
        return sealed.digest(self)

    @property
    def title(self) -> str:
        return f"line {self.line}, target {self.target}"

    @property
    def first(self) -> PlatformLock:
        """The lock of its first platform, for what all of them share."""
        return next(iter(self.platforms.values()))

    def on(self, platform: str) -> PlatformLock:
        if platform not in self.platforms:
            raise UsageError(
                f"{self.title} has no lock for {platform}, only for {', '.join(self.platforms)}",
                "`jaxlock list` shows what there is for each platform.",
            )
        return self.platforms[platform]

    def with_platforms(self, locks: dict[str, PlatformLock]) -> "Record":
        """Return a variant to export. It keeps the digest, so a header names where it came from."""
        variant = replace(self, platforms=locks)
        vars(variant)["digest"] = self.digest
        return variant

    def dumps(self) -> str:
        return sealed.dumps(self)

    @staticmethod
    def read(path: Path) -> "Record":
        return sealed.read(Record, path)
