"""Notes in the cache which environments were filled from it, so that `prune` keeps their packages.

Link counts cannot show that: most files are copies or clones.
"""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path

from jaxlock._util import cache, files, places, sealed
from jaxlock.environment import conda_packages, distributions
from jaxlock.errors import UsageError


@dataclass(frozen=True)
class _Note:
    site_packages: str


@dataclass
class Used:
    wheels: set[str] = field(default_factory=set)
    """Each as "NAME VERSION"."""
    conda: set[str] = field(default_factory=set)
    """Each as "NAME-VERSION-BUILD"."""
    stale_notes: list[Path] = field(default_factory=list)
    """Those of environments that are gone."""


def note(site: Path) -> None:
    if not site.is_relative_to(cache.cache_dir() / "tmp"):
        path = cache.cache_dir() / places.CACHE_USERS / f"{cache.name_for(str(site))}.json"
        with contextlib.suppress(OSError):  # it only saves a download
            files.write_text(path, sealed.dumps(_Note(str(site))))


def used() -> Used:
    """Return the packages that the noted environments have now."""
    found = Used()
    for path in (cache.cache_dir() / places.CACHE_USERS).glob("*.json"):
        with contextlib.suppress(UsageError, OSError):
            site = Path(sealed.read(_Note, path).site_packages)
            if not site.is_dir():
                found.stale_notes.append(path)
            found.wheels |= {f"{dist.name} {dist.version}" for dist in distributions(site)}
            for meta in (x for above in site.parents[:3] for x in conda_packages(above).values()):
                found.conda.add(f"{meta['name']}-{meta.get('version')}-{meta.get('build')}")
    return found
