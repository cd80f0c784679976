"""The releases of a package from the good end to the bad one. Either may be the older."""

from collections.abc import Iterable

from packaging.version import InvalidVersion, Version

from jaxlock.any_release import ReleaseCatalog
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.catalog import is_release
from jaxlock.errors import UsageError
from jaxlock.registry.releases import System


def _inside(versions: Iterable[str], good: str, bad: str) -> list[str]:
    """Return those that lie strictly between the ends, from the good one's side."""
    low, high = sorted(map(Version, (good, bad)))
    inside = {version for version in versions if low < Version(version) < high}
    return sorted(inside, key=Version, reverse=Version(good) == high)


def _require_two(package: str, good: str, bad: str) -> None:
    if good == bad:
        raise UsageError(f"--good and --bad are both {package} {good}", "Give two releases.")


def jax_releases(good: str, bad: str, catalog: ReleaseCatalog, index: PackageIndex) -> list[str]:
    both = [catalog.find_or_draft(name.removeprefix("v")) for name in (good, bad)]
    good, bad = (release.version for release in both)
    _require_two("jax", good, bad)
    known = catalog.releases()
    if any(release.kind == "draft" for release in both):
        newer = (
            v for v, x in index.all_releases("jax").items() if is_release(v) and not x.is_yanked
        )
        known += [version for version in newer if Version(version) > Version(known[0])]
    return [good, *_inside(known, good, bad), bad]


def unavailable_between(good: str, bad: str, catalog: ReleaseCatalog) -> dict[str, str]:
    reasons = catalog.shelf.unavailable()
    return {version: reasons[version] for version in _inside(reasons, good, bad)}


def library_releases(
    package: str, good: str, bad: str, system: System, index: PackageIndex
) -> list[str]:
    """Between the ends, only final releases that have a wheel for the system count."""
    every = index.all_releases(package)
    if not every:
        raise UsageError(f"the index has no package {package!r}", "Check the name after --package.")
    named = {Version(version): version for version in every}

    def release(text: str) -> str:
        try:
            return named[Version(text)]
        except (InvalidVersion, KeyError):
            tip = f"With --package, the ends are its own releases, such as {[*every][-1]}."
            raise UsageError(f"the index has no {package} {text!r:.40}", tip) from None

    good, bad = release(good), release(bad)
    _require_two(package, good, bad)
    usable = (
        version
        for version, each in every.items()
        if each.wheel_for(system) and not (each.is_yanked or Version(version).is_prerelease)
    )
    return [good, *_inside(usable, good, bad), bad]
