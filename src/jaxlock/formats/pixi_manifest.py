"""Writes a pixi.toml that is itself a lock: every package pinned on every platform, and no URL."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from jaxlock.record import CondaPackage, Package, Record, Request, Wheel

Table = dict[str, Any]
#: The folder of each deferred wheel, by name and version.
Paths = Mapping[tuple[str, str], str]
#: pixi's own floors. From 0.71 it warns of each table that states any.
_DEFAULT_FLOORS = {"libc": "2.28", "macos": "13.0"}


def workspace(name: str, platforms: Iterable[str], channel: str = "conda-forge") -> Table:
    # With no mapping, pixi needs no service beyond the channel and the index.
    return {"name": name, "channels": [channel], "platforms": [*platforms], "conda-pypi-map": {}}


def system_requirements(request: Request) -> Table:
    """Return the oldest glibc and macOS, which belong in the lock since they select wheels."""
    floors = {"libc": request.glibc, "macos": request.macos}
    return {name: floor for name, floor in floors.items() if floor}


def feature(record: Record, deferred: Paths, inherited: Mapping[str, str] = {}) -> Table:
    """Return the tables that pin a record. Floors that are pixi's own or `inherited` are left out.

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
    usual, needed = {**_DEFAULT_FLOORS, **inherited}, system_requirements(record.request)
    floors = {name: floor for name, floor in needed.items() if floor != usual[name]}
    table: Table = {"system-requirements": floors, **_tables(shared)}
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
