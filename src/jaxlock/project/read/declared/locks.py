"""The locks of uv, Poetry and PDM: the versions with which the project last ran."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from jaxlock import requirement
from jaxlock._util import files
from jaxlock.errors import UsageError
from jaxlock.project.read import tree
from jaxlock.record import normalise
from jaxlock.requirement import Requirement

_NAMES = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")


def read(root: Path, paths: Sequence[Path]) -> list[Requirement]:
    """Read the first lock at the top. Of a package's several versions, the newest counts."""
    top = {path.name.lower(): path for path in paths if path.parent == root}
    if not (path := next((top[name] for name in _NAMES if name in top), None)):
        return []
    try:
        text = tree.text(path)
        document = files.parse_toml(text)
    except (ValueError, UsageError, RecursionError) as error:
        return [Requirement(path.name, path.name).without(f"It cannot be read: {error}.")]
    versions: dict[str, Version] = {}
    rows = document.get("package") or document.get("packages")
    for row in rows if isinstance(rows, list) else ():
        with contextlib.suppress(KeyError, TypeError, ValueError):
            name, version = normalise(row["name"]), Version(row["version"])
            versions[name] = max(version, versions.get(name, version))
    line = tree.line_of(text, 'name = "jax"')
    pins = {f"{name}=={v}": line if name == "jax" else None for name, v in versions.items()}
    return [requirement.parse(pin, path.name, at, "optional") for pin, at in pins.items()]
