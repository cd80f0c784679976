"""Pure-Python releases that were published as source only, as jax was up to 0.4.15.

pixi can forbid every build or none. So the solver gets a wheel that we built, and the record
names the published source.
"""

from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from jaxlock._util import files
from jaxlock._util.cache import cache_dir
from jaxlock._util.locks import file_lock
from jaxlock.errors import JaxlockError
from jaxlock.record import Wheel
from jaxlock.registry import releases, store
from jaxlock.registry.fetch import fetch
from jaxlock.registry.sources import Sources
from jaxlock.resolve import uv


@dataclass(frozen=True)
class Built:
    source: Wheel
    wheel: Path


def build(name: str, version: str, sources: Sources) -> Built:
    found = [
        r for v, r in releases.look_up(name, sources).items() if Version(v) == Version(version)
    ]
    if not (link := next(filter(None, (release.source for release in found)), None)):
        raise JaxlockError(f"the index has no source of {name} {version}", "Check the version.")
    source = releases.locked(name, version, link, sources)
    folder = cache_dir() / "built" / source.sha256[:32]
    with file_lock(folder.with_suffix(".lock"), link.filename):
        if not folder.is_dir():
            fetch([source], sources)
            with files.staged(folder) as temporary:
                uv.run(
                    ["build", "--wheel", "-o", temporary, store.path(source)], sources, check=True
                )
    if not (wheel := next(folder.glob("*-none-any.whl"), None)):
        raise JaxlockError(
            f"{name} {version} has no wheel, and is not pure Python",
            "Take a release of it that has wheels.",
        )
    return Built(source, wheel)
