"""pylock.toml (PEP 751)."""

from collections import defaultdict

import tomli_w
from packaging.markers import Marker
from packaging.pylock import Package, PackageWheel, Pylock
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from jaxlock import platforms
from jaxlock.formats import Addresses, header
from jaxlock.record import Record, Wheel


def dumps(record: Record, address: Addresses) -> str:
    releases: dict[tuple[str, str], dict[str, Wheel]] = defaultdict(dict)
    for platform, lock in record.platforms.items():
        for wheel in lock.wheels:
            releases[wheel.name, wheel.version][platform] = wheel
    packages = [
        Package(
            name=canonicalize_name(name),
            version=Version(version),
            marker=None if len(found) == len(record.platforms) else Marker(platforms.any_of(found)),
            wheels=[
                PackageWheel(
                    name=w.filename, url=address(w), size=w.size, hashes={"sha256": w.sha256}
                )
                for w in {wheel.filename: wheel for wheel in found.values()}.values()
            ],
        )
        for (name, version), found in sorted(releases.items())
    ]
    document = Pylock(
        lock_version=Version("1.0"),
        environments=[Marker(platforms.marker(platform)) for platform in record.platforms],
        requires_python=SpecifierSet(f"=={record.request.python}.*"),
        created_by="jaxlock",
        packages=packages,
    )
    document.validate()
    return header(record) + tomli_w.dumps(document.to_dict())
