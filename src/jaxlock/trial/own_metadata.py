"""Gives the repository's own package the metadata that it would have if it were installed.

Many packages read their version with `importlib.metadata` as they are imported. A trial only puts
the repository on Python's path, since building it could change the user's files.
"""

import contextlib
import re
from collections.abc import Collection
from pathlib import Path

from jaxlock._util import files
from jaxlock.errors import UsageError
from jaxlock.record import normalise

_UNKNOWN_VERSION = "0"


def write(root: Path, folder: Path, installed: Collection[str]) -> None:
    """Write the metadata into a folder, unless the package is among those that are installed."""
    for name, version in _packages(root).items():
        if re.fullmatch(r"[\w.-]+ [\w.+!-]+", f"{name} {version}") and name not in installed:
            info = folder / f"{name.replace('-', '_')}-{version}.dist-info"
            text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            files.write_text(info / "METADATA", text)


def _packages(root: Path) -> dict[str, str]:
    """Return the name and version. Where only a build could tell them, each folder is a guess."""
    with contextlib.suppress(UsageError, AttributeError):
        document = files.read_toml(root / "pyproject.toml")
        for table in (document.get("project", {}), document.get("tool", {}).get("poetry", {})):
            if name := table.get("name"):
                return {normalise(str(name)): str(table.get("version", _UNKNOWN_VERSION))}
    if not any((root / name).is_file() for name in ("setup.py", "setup.cfg")):
        return {}
    found = (*root.glob("*/__init__.py"), *root.glob("src/*/__init__.py"))
    return {normalise(path.parent.name): _UNKNOWN_VERSION for path in found}
