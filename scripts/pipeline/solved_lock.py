"""Reads all that pixi has solved. jaxlock itself reads only the wheels of a pixi.lock."""

from typing import Any

from jaxlock.formats.pixi_lock import PixiLock, filename_in
from jaxlock.record import CondaPackage, PlatformLock


def wheel_urls(lock: PixiLock) -> dict[str, str]:
    """Return the URL of each wheel, by its SHA-256."""
    return {x["sha256"]: x["pypi"] for x in lock.data["packages"] if "pypi" in x and "sha256" in x}


def packages(lock: PixiLock, platform: str) -> PlatformLock:
    """Return the packages of the default environment."""
    wheels = lock.wheels("default", platform)
    conda = (_conda(entry) for entry in lock.entries("default", platform) if "conda" in entry)
    return PlatformLock(tuple(sorted(conda, key=lambda package: package.name)), wheels)


def _conda(entry: dict[str, Any]) -> CondaPackage:
    filename = filename_in(entry["conda"])
    name, version, build = filename.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    number = build.rpartition("_")[2]
    return CondaPackage(
        name=name,
        version=version,
        build=build,
        # pixi leaves the number out when the build string ends with it.
        build_number=entry.get("build_number", int(number) if number.isdigit() else 0),
        subdir=entry["conda"].split("/")[-2],
        filename=filename,
        sha256=entry["sha256"],
        md5=entry.get("md5", ""),
        size=entry.get("size", 0),
        depends=tuple(entry.get("depends", ())),
        python_site_packages_path=entry.get("python_site_packages_path"),
        license=entry.get("license"),
    )
