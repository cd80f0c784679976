"""pixi.lock: read after a solve or an install, and written as an export or a solver's seed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import yaml

from jaxlock._util import files
from jaxlock.errors import UsageError
from jaxlock.formats import Addresses, filed_under, pixi_deferred
from jaxlock.record import CondaPackage, Package, PlatformLock, Wheel, normalise


@dataclass(frozen=True)
class PixiLock:
    path: Path
    data: Any

    @staticmethod
    def read(path: Path) -> "PixiLock":
        return PixiLock(path, files.read_yaml(path))

    def wheels(self, environment: str, platform: str) -> tuple[Wheel, ...]:
        """Return an environment's wheels, with size 0 and with `requires` not evaluated."""
        try:
            found = [_wheel(x) for x in self.entries(environment, platform) if "pypi" in x]
        except (AttributeError, KeyError, TypeError, ValueError):
            raise UsageError(
                f"{self.path} has no readable lock for the environment {environment} on {platform}",
                "Delete it and run `pixi install` again.",
            ) from None
        return tuple(sorted(found, key=lambda wheel: wheel.name))

    def folders(self, environment: str, platform: str) -> dict[str, Path]:
        """Return the packages that come from a folder, such as deferred wheels, by name."""
        local = (e for e in self.entries(environment, platform) if "://" not in _address(e))
        return {
            normalise(entry["name"]): self.path.parent / entry["pypi"]
            for entry in local
            if "pypi" in entry and not entry["pypi"].endswith(".whl")
        }

    def entries(self, environment: str, platform: str) -> list[dict[str, Any]]:
        """Return what the lock says of each package of an environment."""
        entries = {_address(entry): entry for entry in self.data["packages"]}
        listed = self.data["environments"][environment]["packages"]
        return [entries[_address(ref)] for ref in listed[self._key(platform, listed)]]

    def _key(self, platform: str, listed: Mapping[str, object]) -> str:
        """Return the lock's key for a platform. From pixi 0.71, system requirements change it."""
        named = (p["name"] for p in self.data.get("platforms", ()) if p.get("subdir") == platform)
        return next((name for name in named if name in listed), platform)


def _address(entry: Mapping[str, str]) -> str:
    return entry.get("conda") or entry["pypi"]


def filename_in(address: str) -> str:
    return unquote(urlsplit(address).path.rpartition("/")[2])


def _wheel(entry: dict[str, Any]) -> Wheel:
    return Wheel(
        name=normalise(entry["name"]),
        version=str(entry.get("version", "")),
        filename=filename_in(entry["pypi"]),
        sha256=entry.get("sha256", ""),
        size=0,
        blake2b=filed_under(entry["pypi"]),
        requires=tuple(entry.get("requires_dist", ())),
    )


def dumps(
    environments: Mapping[str, Mapping[str, PlatformLock]],
    address: Addresses,
    channel: str,
    index: str,
) -> str:
    """Return a pixi.lock in version 6 of the format, which every recent pixi reads."""
    everywhere: dict[str, list[Package]] = {}

    def refer(package: Package) -> dict[str, str]:
        everywhere.setdefault(address(package), []).append(package)
        return {"conda" if isinstance(package, CondaPackage) else "pypi": address(package)}

    document: dict[str, Any] = {"version": 6}
    document["environments"] = {
        name: {
            "channels": [{"url": channel.rstrip("/") + "/"}],
            "indexes": [index],
            "packages": {p: list(map(refer, lock.packages)) for p, lock in locks.items()},
        }
        for name, locks in environments.items()
    }
    wheels = {p.name for uses in everywhere.values() for p in uses if isinstance(p, Wheel)}
    document["packages"] = [_entry(*each, wheels) for each in sorted(everywhere.items())]
    return yaml.safe_dump(document, sort_keys=False, width=1000)


def _entry(address: str, uses: list[Package], wheels: set[str]) -> dict[str, Any]:
    package = uses[0]
    if isinstance(package, Wheel):
        entry: dict[str, Any] = {"pypi": address, "name": package.name, "version": package.version}
        if address.startswith(f"{pixi_deferred.BESIDE}/"):
            return entry
        # One entry serves every platform, so it lists what all of them need. The manifest pins
        # the rest.
        shared = set(package.requires).intersection(*(getattr(use, "requires", ()) for use in uses))
        return entry | {"sha256": package.sha256, "requires_dist": sorted(shared)}
    keys = (
        "subdir",
        "build_number",
        "sha256",
        "md5",
        "license",
        "size",
        "python_site_packages_path",
    )
    known = {key: getattr(package, key) for key in keys if getattr(package, key) is not None}
    if package.name in wheels:  # or pixi takes conda's tzdata for the wheel of that name
        known["purls"] = []
    return {"conda": address, **known, "depends": list(package.depends)}
