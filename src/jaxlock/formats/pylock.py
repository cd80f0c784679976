"""pylock.toml (PEP 751)."""

from collections.abc import Iterable
from typing import Any

import tomli_w
from packaging.markers import Marker
from packaging.pylock import Package, PackageSdist, PackageWheel, Pylock
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from jaxlock import platforms
from jaxlock.formats import Addresses, header, require_wheels_suffice, wheels_by_release
from jaxlock.record import Record, Wheel


def dumps(record: Record, address: Addresses) -> str:
    require_wheels_suffice(record)
    packages = [
        Package(
            name=canonicalize_name(name),
            version=Version(version),
            marker=None if len(found) == len(record.platforms) else Marker(platforms.any_of(found)),
            **_files({wheel.filename: wheel for wheel in found.values()}.values(), address),
        )
        for (name, version), found in sorted(wheels_by_release(record).items())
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


def _files(wheels: Iterable[Wheel], address: Addresses) -> dict[str, Any]:
    found = []
    for w in wheels:
        kind = PackageSdist if w.is_source else PackageWheel
        place: dict[str, Any] = {"url" if "://" in address(w) else "path": address(w)}
        found.append(kind(name=w.filename, size=w.size, hashes={"sha256": w.sha256}, **place))
    return {"sdist": found[0]} if isinstance(found[0], PackageSdist) else {"wheels": found}
