"""A pixi.toml that is itself a lock: every package pinned on every platform, and no address."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from jaxlock.record import CondaPackage, Package, Record, Request, Wheel

Table = dict[str, Any]
#: The folder of each deferred wheel, by platform and name.
Paths = Mapping[tuple[str, str], str]
#: pixi's own floors. From 0.71 it warns of each table that states any.
_DEFAULT_FLOORS = {"libc": "2.28", "macos": "13.0"}


def workspace(name: str, platforms: Iterable[str], channel: str = "conda-forge") -> Table:
    # With no mapping, pixi needs no service beyond the channel and the index.
    return {"name": name, "channels": [channel], "platforms": [*platforms], "conda-pypi-map": {}}


def system_requirements(request: Request) -> Table:
    """The floors choose among wheels, so they are part of the lock."""
    floors = {"libc": request.glibc, "macos": request.macos}
    return {name: floor for name, floor in floors.items() if floor}


def _floors_to_state(record: Record, base: Record | None) -> Table:
    """Return the floors, less those that the feature inherits from `base` or from pixi."""
    inherited = _DEFAULT_FLOORS | (system_requirements(base.request) if base else {})
    floors = system_requirements(record.request)
    return {name: floor for name, floor in floors.items() if floor != inherited[name]}


def build_options(*records: Record, deferred: Iterable[str] = ()) -> Table:
    """Nothing is built but the source releases, and the deferred wheels of these names."""
    wheels = [w for record in records for lock in record.platforms.values() for w in lock.wheels]
    if built := {wheel.name for wheel in wheels if wheel.is_source}.union(deferred):
        return {"no-build": sorted({wheel.name for wheel in wheels} - built)}
    return {"no-build": True}


def feature(record: Record, base: Record | None = None, deferred: Paths | None = None) -> Table:
    """The tables that pin a record, less what the feature of `base` pins already."""
    paths = deferred or {}
    pins = {
        platform: [
            _pin(package, paths.get((platform, package.name)))
            for package in lock.packages
            if not base or _pin(package) not in map(_pin, base.on(platform).packages)
        ]
        for platform, lock in record.platforms.items()
    }
    shared = [pin for pin in next(iter(pins.values())) if all(pin in own for own in pins.values())]
    table: Table = {"system-requirements": _floors_to_state(record, base), **_tables(shared)}
    table["target"] = {
        platform: tables
        for platform, own in pins.items()
        if (tables := _tables(pin for pin in own if pin not in shared))
    }
    return table


def fixes_table(wheel: Wheel, folder: str = ".") -> Table:
    """Return the dependency on the fixes' wheel, which lies in a folder."""
    return {wheel.name: {"path": f"{folder}/{wheel.filename}"}}


def _pin(package: Package, path: str | None = None) -> tuple[str, str, object]:
    if isinstance(package, CondaPackage):
        spec = {"version": f"=={package.version}", "build": package.build, "sha256": package.sha256}
        return "dependencies", package.name, spec
    return "pypi-dependencies", package.name, {"path": path} if path else f"=={package.version}"


def _tables(pins: Iterable[tuple[str, str, object]]) -> Table:
    tables: Table = {}
    for table, name, spec in pins:
        tables.setdefault(table, {})[name] = spec
    return tables


def dumps(document: Mapping[str, Any], path: tuple[str, ...] = ()) -> str:
    """TOML with one package a line. A TOML library would give each conda pin a table of its own."""
    rows_only = bool(path) and (path[-1] in _ROWS or path[-1].endswith("dependencies"))
    nested = {k: v for k, v in document.items() if isinstance(v, dict) and not rows_only}
    rows = [f"{_key(k)} = {_value(v)}\n" for k, v in document.items() if k not in nested]
    head = f"\n[{'.'.join(map(_key, path))}]\n" if rows else ""
    return head + "".join(rows) + "".join(dumps(v, (*path, k)) for k, v in nested.items())


_ROWS = ("workspace", "environments", "tasks")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name)


def _value(value: object) -> str:
    if isinstance(value, dict):
        inside = ", ".join(f"{_key(k)} = {_value(v)}" for k, v in value.items())
        return f"{{ {inside} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False)
