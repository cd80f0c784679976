"""Where an install takes its files from: the registries, or a bundle."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlock.install import shared_cache
from jaxlock.record import Package, Wheel
from jaxlock.registry import store
from jaxlock.registry.sources import Sources

__all__ = ["Origin"]


@dataclass(frozen=True)
class Origin:
    sources: Sources
    bundle: Path | None = None
    """An unpacked bundle. With one, nothing touches the network."""

    def files(self, packages: Sequence[Package], label: str) -> list[Path]:
        """Return local copies of the packages, whose hashes have been checked."""
        if self.bundle:
            from jaxlock.registry import bundle

            return bundle.checked_files(self.bundle, packages)
        originals = (x.original for x in packages if isinstance(x, Wheel) and x.patched_from)
        shared_cache.borrow_downloads([*packages, *originals])
        if not all(store.path(package).exists() for package in packages):
            from jaxlock.registry.fetch import fetch

            fetch(packages, self.sources, label)
        return [store.path(package) for package in packages]
