"""A software bill of materials in CycloneDX 1.6, with no timestamp, so that it is reproducible."""

import json
import uuid
from typing import Any
from urllib.parse import quote, urlencode

from jaxlock.record import CondaPackage, Package, Record, Wheel, name_in


def dumps(record: Record) -> str:
    components: dict[str, dict[str, Any]] = {}
    needs: dict[str, set[str]] = {}
    for lock in record.platforms.values():
        conda = {package.name: _purl(package) for package in lock.conda}
        python = conda | {wheel.name: _purl(wheel) for wheel in lock.wheels}
        for package in lock.packages:
            components[_purl(package)] = _component(package)
            if isinstance(package, CondaPackage):
                specs, refs = package.depends, conda
            else:
                specs, refs = package.requires, python
            found = filter(None, (refs.get(name_in(spec)) for spec in specs))
            needs.setdefault(_purl(package), set()).update(found)
    root = f"jaxlock-{record.line}-{record.target}"
    needs[root] = set(components)
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_OID, record.digest + " ".join(needs)).urn,
        "version": 1,
        "metadata": {
            "component": {
                "type": "platform",
                "bom-ref": root,
                "name": f"jaxlock-{record.target}",
                "version": record.line,
            },
            "properties": [{"name": "jaxlock:platform", "value": p} for p in record.platforms],
        },
        "components": list(components.values()),
        "dependencies": [{"ref": ref, "dependsOn": sorted(on)} for ref, on in needs.items()],
    }
    return json.dumps(document, indent=2) + "\n"


def _purl(package: Package) -> str:
    if isinstance(package, CondaPackage):
        kind = "conda"
        where = {"build": package.build, "channel": "conda-forge", "subdir": package.subdir}
    else:
        kind, where = "pypi", {"file_name": package.filename}
    return f"pkg:{kind}/{package.name}@{quote(package.version)}?{urlencode(where)}"


def _component(package: Package) -> dict[str, Any]:
    component = {
        "type": "library",
        "bom-ref": _purl(package),
        "name": package.name,
        "version": package.version,
        "purl": _purl(package),
        "hashes": [{"alg": "SHA-256", "content": package.sha256}],
    }
    if isinstance(package, CondaPackage) and package.license:
        return component | {"licenses": [{"license": {"name": package.license}}]}
    if isinstance(package, Wheel) and package.patched_from:
        patch = {"type": "unofficial", "diff": {"text": {"content": package.patched_from.diff}}}
        pedigree = {"ancestors": [_component(package.original)], "patches": [patch]}
        return component | {"pedigree": pedigree}
    return component
