"""Writes a pixi.toml that is itself a lock: every package pinned on every platform, and no URL."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from jaxlock.record import CondaPackage, Package, Record, Wheel, importable

Table = dict[str, Any]
#: The folder of each deferred wheel, by name and version.
Paths = Mapping[tuple[str, str], str]
#: The file that tells pixi each conda package's name on the index.
MAPPING = "conda-pypi.json"


def workspace(
    name: str, platforms: Iterable[str], channel: str = "conda-forge", mapping: str = MAPPING
) -> Table:
    """Return the [workspace] table. `mapping` is the path of a file from `mapping_text`."""
    table: Table = {"name": name, "channels": [channel], "platforms": [*platforms]}
    return table | {"conda-pypi-map": {channel: mapping}}


def mapping_text(records: Iterable[Record]) -> str:
    """Return each conda package's name on the index as JSON, with null for those that have none.

    pixi would ask its own service about any that is left out. The ways to turn that off are either
    deprecated from pixi 0.71 or unknown before it. A name alone can also mislead: conda's tzdata
    is not the tzdata that pandas needs.
    """
    conda = (x for record in records for lock in record.platforms.values() for x in lock.conda)
    names: dict[str, str | None] = {}
    for each in conda:
        names[each.name] = next(iter(importable([each])), names.get(each.name))
    return json.dumps(names, indent=2, sort_keys=True) + "\n"


def feature(record: Record, deferred: Paths) -> Table:
    """Return the tables that pin a record.

    They state no oldest glibc or macOS, since pixi has no one way to say that before and after
    0.71. The pins have chosen the files already, and `pixi_backend` checks the machine.

    A wheel is pinned by its version, and an override leads pixi to its deferred package. Given a
    folder as a direct dependency, pixi would install all such packages again at every `pixi run`.
    An override holds on all platforms, so only a wheel whose version varies is given in that way.
    """
    versions = Counter(name for name, _ in deferred)
    direct = {key: path for key, path in deferred.items() if versions[key[0]] > 1}
    locks = record.platforms
    wheels = {(wheel.name, wheel.version) for lock in locks.values() for wheel in lock.wheels}
    overrides = {key[0]: {"path": deferred[key]} for key in sorted(wheels - direct.keys())}
    pins = {platform: [_pin(x, direct) for x in lock.packages] for platform, lock in locks.items()}
    shared = [pin for pin in next(iter(pins.values())) if all(pin in own for own in pins.values())]
    table = _tables(shared)
    table["pypi-options"] = {"dependency-overrides": overrides}
    table["target"] = {
        platform: tables
        for platform, own in pins.items()
        if (tables := _tables(pin for pin in own if pin not in shared))
    }
    return table


def fixes_table(wheel: Wheel, folder: str = ".") -> Table:
    """Return the dependency on the fixes' wheel, which lies in a folder."""
    return {wheel.name: {"path": f"{folder}/{wheel.filename}"}}


def _pin(package: Package, direct: Paths) -> tuple[str, str, object]:
    if isinstance(package, CondaPackage):
        spec = {"version": f"=={package.version}", "build": package.build, "sha256": package.sha256}
        return "dependencies", package.name, spec
    path = direct.get((package.name, package.version))
    return "pypi-dependencies", package.name, {"path": path} if path else f"=={package.version}"


def _tables(pins: Iterable[tuple[str, str, object]]) -> Table:
    tables: Table = {}
    for table, name, spec in pins:
        tables.setdefault(table, {})[name] = spec
    return tables


def dumps(document: Mapping[str, Any], path: tuple[str, ...] = ()) -> str:
    """Return TOML with one package a line. A TOML library would give each pin its own table."""
    rows_only = bool(path) and (path[-1] in _ROWS or path[-1].endswith("dependencies"))
    nested = {k: v for k, v in document.items() if isinstance(v, dict) and not rows_only}
    rows = [f"{_key(k)} = {_value(v)}\n" for k, v in document.items() if k not in nested]
    head = f"\n[{'.'.join(map(_key, path))}]\n" if rows else ""
    return head + "".join(rows) + "".join(dumps(v, (*path, k)) for k, v in nested.items())


_ROWS = ("workspace", "environments", "tasks", "dependency-overrides")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name)


def _value(value: object) -> str:
    if isinstance(value, dict):
        inside = ", ".join(f"{_key(k)} = {_value(v)}" for k, v in value.items())
        return f"{{ {inside} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False)
