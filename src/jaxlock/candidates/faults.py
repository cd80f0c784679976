"""The uses of JAX that fail on some releases, in a repository or in a package's files."""

import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from jaxlock import api
from jaxlock.api import paths


@dataclass(frozen=True)
class Fault:
    """A use of JAX that fails on some releases."""

    symbol: str
    file: str
    line: int | None
    """The line number."""
    failing: int
    """The releases on which it runs and fails."""
    at_import: bool = True
    package: str | None = None
    """A dependency with its version, or None for the repository's own code."""
    lacking: int = 0
    """The releases that lack the symbol, also where a guard keeps the use from running."""
    unread: str = ""
    """If it is no use but source that could not be read, why. It then rules out no release."""

    @staticmethod
    def not_read(file: str, why: str, package: str, line: int | None = None) -> "Fault":
        return Fault("unread source", file, line, 0, False, package, unread=why)

    @staticmethod
    def among(uses: list[api.Use], package: str | None = None) -> list["Fault"]:
        """Return each distinct fault once, at the place where it matters most."""
        faults: dict[tuple[str, int], Fault] = {}
        failing = (use for use in uses if use.failing)
        for use in sorted(failing, key=lambda x: (paths.is_peripheral(x.file), not x.at_import)):
            name, lacks = use.symbol.name, use.symbol.lacks
            fault = Fault(name, use.file, use.line, use.failing, use.at_import, package, lacks)
            faults.setdefault((name, use.failing), fault)
        return [*faults.values()]

    def fails_on(self, jax: str) -> bool:
        return bool(self.failing & api.load().bit(jax))

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        if self.unread:
            return f"{place} of {self.package} was not read: {self.unread}"
        inside = f" of {self.package}" if self.package and self.lacking else ""
        used = re.sub(r"\(\)$", " with that many positional arguments", self.symbol)
        return f"{place}{inside} uses {used}"


def faults_in(sources: Iterable[tuple[str, bytes]], package: str) -> list[Fault]:
    """Scan a package's files, given as path and content, apart from its tests and examples."""
    index, uses, unread = api.load(), list[api.Use](), list[Fault]()
    for file, source in sources:
        tests = paths.is_test_or_example(file) or "examples/" in file
        if not tests and not paths.is_unsupported(file):
            try:
                uses += api.scan(source, index, file)
            except SyntaxError as error:
                unread.append(Fault.not_read(file, error.msg, package, error.lineno))
    return [*Fault.among(uses, package), *unread]


def faults_in_archive(archive: Path, filename: str, package: str) -> list[Fault]:
    """Scan a wheel or a source release."""
    try:
        return faults_in(python_files(archive), package)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError):
        return [Fault.not_read(filename, "its archive is damaged", package)]


def python_files(archive: Path) -> Iterator[tuple[str, bytes]]:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as wheel:
            yield from ((n, wheel.read(n)) for n in wheel.namelist() if n.endswith(".py"))
        return
    with tarfile.open(archive) as source:
        for member in source:
            wanted = member.isfile() and member.name.endswith(".py")
            if wanted and (file := source.extractfile(member)):
                yield member.name.partition("/")[2], file.read()
