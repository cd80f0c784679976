"""An installed environment: where it is and which packages it has, read without importing any."""

import contextlib
import csv
import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxlock import platforms
from jaxlock._util import files, process
from jaxlock.errors import UsageError
from jaxlock.record import normalise

__all__ = ["Distribution", "Environment", "inspect"]
#: Where an environment keeps its own record. It is written last, so it marks a finished install.
RECORD_COPY = Path("share", "jaxlock", "record.json")
#: Exists, locked, for as long as an install is at work, and stays after a kill.
INSTALLING = ".jaxlock-installing"

_PROBE = """\
import sys
del sys.path[:sys.path[:1] == [""]]
import json, platform, sysconfig
print("jaxlock:" + json.dumps([sys.prefix, sys.platform, platform.machine(),
    platform.python_version(), sysconfig.get_path("purelib"), sys.path, sys.base_prefix]))
"""


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    info: Path
    """Its .dist-info folder."""

    def is_version(self, version: str) -> bool:
        """Whether it has this version, even if spelled differently, such as 1.0 for 1.0.0."""
        if self.version == version:
            return True
        from packaging.utils import canonicalize_version

        return canonicalize_version(self.version) == canonicalize_version(version)

    def text(self, filename: str) -> str:
        with contextlib.suppress(OSError):
            return (self.info / filename).read_text(encoding="utf-8", errors="replace")
        return ""

    def files(self) -> list[str]:
        """Return the paths that its RECORD lists, relative to site-packages."""
        rows = csv.reader(line for line in self.text("RECORD").splitlines() if "," in line)
        return [row[0] for row in rows]


@dataclass(frozen=True)
class Environment:
    python: Path
    prefix: Path
    platform: str
    python_version: str
    site_packages: Path
    search_path: tuple[Path, ...]
    base_prefix: Path | None = None
    """Where its Python is installed, which for a venv is another folder."""

    @property
    def base(self) -> "Environment | None":
        """The shared environment below, if this is a layer: a venv that sees its packages."""
        below = self.base_prefix
        if not below or below == self.prefix or not (below / "conda-meta").is_dir():
            return None
        sites = (x for x in self.search_path if x.name == "site-packages")
        own = (x for x in sites if x.is_relative_to(below) and not x.is_relative_to(self.prefix))
        site = next(own, None)
        return replace(self, prefix=below, site_packages=site) if site else None

    def importable(self) -> dict[str, Distribution]:
        """Return, by name, the copy of each package that an import would find."""
        found: dict[str, Distribution] = {}
        for folder in self.search_path:
            for dist in distributions(folder):
                found.setdefault(dist.name, dist)
        return found

    def versions(self) -> dict[str, str]:
        """Return the version of each importable package, by name."""
        return {name: dist.version for name, dist in self.importable().items()}

    def target(self) -> str:
        names = self.importable()
        for name in sorted(names):
            if plugin := re.fullmatch(r"jax-(cuda\d+)-(plugin|pjrt)", name):
                return plugin.group(1)
        return "tpu" if "libtpu" in names else "cpu"


def python_in(prefix: Path) -> Path:
    if sys.platform != "win32":
        return prefix / "bin" / "python"
    venv = prefix / "Scripts" / "python.exe"
    return venv if venv.exists() else prefix / "python.exe"


def inspect(python: str | Path | None = None) -> Environment:
    """Find an environment by its Python or its folder. The default is the `python` on PATH."""
    given = Path(python or shutil.which("python") or shutil.which("python3") or sys.executable)
    executable = python_in(given) if given.is_dir() else Path(shutil.which(given) or given)
    executable = executable.absolute()
    for prefix in list(executable.parents)[:2]:
        if (prefix / INSTALLING).exists() and not (prefix / RECORD_COPY).exists():
            tip = "Run the same `jaxlock install` again."
            raise UsageError(f"the install in {prefix} has not finished", tip)
    tip = "Give --python the path of an environment, or of the python in it."
    if not executable.is_file():
        raise UsageError(f"there is no Python at {executable}", tip)
    finished = process.run([executable, "-B", "-c", _PROBE], check=False, timeout=60)
    answer = re.search(r"^jaxlock:(\[.*\])$", finished.output, re.MULTILINE)
    if not answer:
        raise UsageError(f"{executable} is not a working Python\n{finished.tail(5)}".strip(), tip)
    prefix, system, machine, version, site, path, base = json.loads(answer.group(1))
    search_path = tuple(map(Path, path))
    platform = platforms.named(system, machine)
    return Environment(
        executable, Path(prefix), platform, version, Path(site), search_path, Path(base)
    )


def distributions(folder: Path) -> Iterator[Distribution]:
    for entry in sorted(os.listdir(folder)) if folder.is_dir() else ():
        if found := re.fullmatch(r"(.+?)-(\d[^-]*)(-py.*)?\.(dist|egg)-info", entry):
            yield Distribution(normalise(found.group(1)), found.group(2), folder / entry)


def conda_packages(prefix: Path) -> dict[str, dict[str, Any]]:
    """Return the conda-meta entry of each conda package, by name. A venv has none."""
    found = {}
    for path in sorted((prefix / "conda-meta").glob("*.json")):
        try:
            meta = json.loads(files.read_text(path))
            found[meta["name"]] = meta
        except (ValueError, KeyError, TypeError, UsageError):
            continue  # it then counts as removed
    return found
