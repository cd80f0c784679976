"""conda-lock.yml, version 1. `conda-lock lock` cannot solve a current jaxlib, so we write it."""

from typing import Any

import yaml

from jaxlock.formats import Addresses, header
from jaxlock.record import CondaPackage, Package, Record, name_in

# conda-lock looks for micromamba only when told to, and still takes mamba or conda without it.
_INSTALL = "conda-lock install --conda micromamba -p ENV conda-lock.yml"


def public_path(package: Package) -> str:
    """Where the public registry has a file, below its host (for conda, below its channel)."""
    if isinstance(package, CondaPackage):
        return f"/{package.subdir}/{package.filename}"
    digest = package.blake2b or ""
    return f"/packages/{digest[:2]}/{digest[2:4]}/{digest[4:]}/{package.filename}"


def without_hosts(record: Record) -> str:
    """The committed form, with variables in place of the two hosts."""

    def address(package: Package) -> str:
        host = "CONDA_FORGE" if isinstance(package, CondaPackage) else "PYPI_FILES"
        return "${" + host + "}" + public_path(package)

    usage = f"env $(jaxlock hosts) {_INSTALL}"
    # Listing both here makes conda-lock name a variable that is not set.
    channel = {"url": "${CONDA_FORGE}", "used_env_vars": ["CONDA_FORGE", "PYPI_FILES"]}
    return _dumps(record, address, channel, usage)


def dumps(record: Record, address: Addresses, channel: str) -> str:
    return _dumps(record, address, {"url": channel, "used_env_vars": []}, _INSTALL)


def _dumps(record: Record, address: Addresses, channel: object, usage: str) -> str:
    digest = record.digest.removeprefix("sha256:")
    document = {
        "version": 1,
        "metadata": {
            "content_hash": dict.fromkeys(record.platforms, digest),
            "channels": [channel],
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
