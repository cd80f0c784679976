"""The reference for `verify --files`: what the archives with the lock's hashes hold."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jaxlock._util import cache, files
from jaxlock.catalog import DATA
from jaxlock.environment.integrity.archives import Contents
from jaxlock.environment.integrity.layout import Layout
from jaxlock.errors import JaxlockError, redact
from jaxlock.install import locked_contents
from jaxlock.install.origin import Origin
from jaxlock.record import Package, Wheel

#: An image has no archives. Its jaxlock has this among its data, beside the locks that it trusts.
_IN_AN_IMAGE = "locked-contents.json"


@dataclass
class Reference:
    contents: dict[Package, Contents] = field(default_factory=dict)
    lacking: dict[Package, str] = field(default_factory=dict)
    """The packages whose contents are not known, each with the reason."""

    def write(self, data_folder: Path, prefix: Path) -> None:
        """Store it in the data of an image's jaxlock, for the environment at `prefix`."""
        by_hash = {package.sha256: contents for package, contents in self.contents.items()}
        text = json.dumps({str(prefix): by_hash}, sort_keys=True)
        files.write_text(data_folder / _IN_AN_IMAGE, text)


def load(packages: Sequence[Package], origin: Origin, layout: Layout) -> Reference:
    """Read each package's archive from the bundle or the cache, or else download it."""
    path = DATA / _IN_AN_IMAGE
    kept = json.loads(path.read_bytes()).get(str(layout.prefix), {}) if path.exists() else {}
    known = {package: kept[package.sha256] for package in packages if package.sha256 in kept}
    lacking: dict[Package, str] = {
        package: "built from source"
        for package in packages
        if isinstance(package, Wheel) and package.is_source
    }

    def rest() -> list[Package]:
        return [package for package in packages if package not in known and package not in lacking]

    if rest():
        try:
            with cache.in_use():
                known |= locked_contents.read(rest(), origin, layout)
                if rest():
                    lacking |= locked_contents.download(rest(), origin)
                    known |= locked_contents.read(rest(), origin, layout)
            reason = "its archive changed while it was read"
        except (JaxlockError, ImportError) as error:  # no cache, or an image's jaxlock
            reason = str(error)
        lacking |= dict.fromkeys(rest(), reason)
    return Reference(known, {package: redact(reason) for package, reason in lacking.items()})
