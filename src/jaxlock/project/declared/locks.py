"""The locks of uv, Poetry and PDM: the versions with which the project last ran."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from jaxlock import files
from jaxlock.errors import UsageError
from jaxlock.project import tree, wanted
from jaxlock.project.wanted import Wanted
from jaxlock.record import normalise

_NAMES = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")


def read(root: Path, paths: Sequence[Path]) -> list[Wanted]:
    """From the first of them at the top. Of a package's several versions, the newest."""
    top = {path.name.lower(): path for path in paths if path.parent == root}
    if not (path := next((top[name] for name in _NAMES if name in top), None)):
        return []
    try:
        text = tree.text(path)
        document = files.parse_toml(text)
    except (ValueError, UsageError, RecursionError) as error:
        return [Wanted(path.name, path.name).without(f"It cannot be read: {error}.")]
    versions: dict[str, Version] = {}
    rows = document.get("package") or document.get("packages")
    for row in rows if isinstance(rows, list) else ():
        with contextlib.suppress(KeyError, TypeError, ValueError):
            name, version = normalise(row["name"]), Version(row["version"])
            versions[name] = max(version, versions.get(name, version))
    line = tree.line_of(text, 'name = "jax"')
    return [
        wanted.parse(f"{name}=={version}", path.name, line if name == "jax" else None, "optional")
        for name, version in versions.items()
    ]
