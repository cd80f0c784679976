"""The uses of JAX that fail on some releases, in a repository or in a package's files."""

import contextlib
import re
import tarfile
import zipfile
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
        inside = f" of {self.package}" if self.package and self.lacking else ""
        used = re.sub(r"\(\)$", " with that many positional arguments", self.symbol)
        return f"{place}{inside} uses {used}"


def faults_in(sources: Iterable[tuple[str, bytes]], package: str) -> list[Fault]:
    """Scan a package's files, given as path and content, apart from its tests and examples."""
    index, uses = api.load(), list[api.Use]()
    for file, source in sources:
        tests = paths.is_test_or_example(file) or "examples/" in file
        if not tests and not paths.is_unsupported(file):
            with contextlib.suppress(SyntaxError):
                uses += api.scan(source, index, file)
    return Fault.among(uses, package)


def python_files(archive: Path) -> Iterator[tuple[str, bytes]]:
    """Yield the path and content of each Python file in a wheel or a source release."""
    with contextlib.suppress(zipfile.BadZipFile, tarfile.TarError, EOFError):
        if zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as wheel:
                yield from ((n, wheel.read(n)) for n in wheel.namelist() if n.endswith(".py"))
            return
        with tarfile.open(archive) as source:
            for member in source:
                wanted = member.isfile() and member.name.endswith(".py")
                if wanted and (file := source.extractfile(member)):
                    yield member.name.partition("/")[2], file.read()
