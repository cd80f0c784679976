"""conda-lock.yml, version 1. `conda-lock lock` cannot solve a current jaxlib, so we write it."""

from collections.abc import Sequence
from typing import Any

import yaml

from jaxlock.formats import Addresses, header
from jaxlock.record import CondaPackage, Package, Record, name_in

# conda-lock looks for micromamba only when told to, and still takes mamba or conda without it.
_INSTALL = "conda-lock install --conda micromamba -p ENV conda-lock.yml"


def public_path(package: Package) -> str:
    """Return a file's path on the public registry, after the host or the conda channel."""
    if isinstance(package, CondaPackage):
        return f"/{package.subdir}/{package.filename}"
    digest = package.blake2b or ""
    return f"/packages/{digest[:2]}/{digest[2:4]}/{digest[4:]}/{package.filename}"


def dumps(record: Record, address: Addresses, channel: str, variables: Sequence[str] = ()) -> str:
    """Return the lock. `variables` are those in its URLs, whose values `jaxlock hosts` prints."""
    usage = f"env $(jaxlock hosts) {_INSTALL}" if variables else _INSTALL
    digest = record.digest.removeprefix("sha256:")
    document = {
        "version": 1,
        "metadata": {
            "content_hash": dict.fromkeys(record.platforms, digest),
            "channels": [{"url": channel, "used_env_vars": list(variables)}],
            "platforms": list(record.platforms),
            "sources": ["record.json"],  # micromamba refuses an empty list
        },
        "package": [
            _entry(package, platform, address(package))
            for platform, lock in record.platforms.items()
            for package in lock.packages
        ],
    }
    return header(record, usage) + yaml.safe_dump(document, sort_keys=False, width=1000)


def _entry(package: Package, platform: str, address: str) -> dict[str, Any]:
    if isinstance(package, CondaPackage):
        manager, specs, hashes = "conda", package.depends, {"md5": package.md5}
    else:
        manager, specs, hashes = "pip", package.requires, {}
    return {
        "name": package.name,
        "version": package.version,
        "manager": manager,
        "platform": platform,
        "dependencies": {name_in(s): s.removeprefix(name_in(s)).strip() or "*" for s in specs},
        "url": address,
        "hash": hashes | {"sha256": package.sha256},
        "category": "main",
        "optional": False,
    }
