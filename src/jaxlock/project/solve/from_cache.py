"""Resolves from uv's cache alone, which takes a tenth of the time, and checks the answer.

Online, uv asks again for the page of every package, for each target and platform of a lock.
"""

from collections.abc import Mapping, Sequence

from packaging.version import Version

from jaxlock.candidates.package_index import PackageIndex
from jaxlock.errors import JaxlockError
from jaxlock.registry.fetch import in_parallel
from jaxlock.resolve.resolver import Resolution, Resolver


def resolve(
    resolver: Resolver, requirements: Sequence[str], as_line: Mapping[str, str], index: PackageIndex
) -> Resolution | None:
    """Return None unless the index would give the same answer today.

    It would if each version stays `as_line` has it, is preferred, or is the newest that there is.
    """
    if any("://" in each for each in (*requirements, *resolver.overrides)):
        return None
    if not (found := resolver.resolve_offline(requirements)):
        return None

    def is_current(name: str) -> bool:
        version, releases = found.versions[name], index.all_releases(name)
        if version not in releases or releases[version].is_yanked:
            return False
        if name in resolver.preferred:
            return version == resolver.preferred[name]
        cutoff, chosen = None if name in resolver.undated else resolver.cutoff, Version(version)
        later = (x for x in releases.values() if Version(x.version) > chosen)
        final = (x for x in later if x.is_within(cutoff) and not Version(x.version).is_prerelease)
        return f"{name}=={version}" in requirements or not any(final)

    try:
        free = [name for name, version in found.versions.items() if as_line.get(name) != version]
        return found if all(in_parallel(is_current, free)) else None
    except JaxlockError:
        return None  # uv then meets the same trouble, and its message says who needs the package
