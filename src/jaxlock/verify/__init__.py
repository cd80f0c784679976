"""Compares an environment with its lock."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import unquote

from jaxlock import environment
from jaxlock._util import shell
from jaxlock.catalog import Catalog, full_target
from jaxlock.environment import RECORD_COPY, Distribution, Environment, integrity, layer
from jaxlock.errors import UsageError
from jaxlock.faults import package as fixes
from jaxlock.record import PlatformLock, Record, Wheel

if TYPE_CHECKING:
    from jaxlock.install.origin import Origin
    from jaxlock.verify.reference import Reference

__all__ = ["Difference", "find_record", "verify"]
# `python -m venv` and `uv venv --seed` put these in before any lock is applied.
_VENV_SEEDS = ("pip", "setuptools", "wheel")


@dataclass(frozen=True)
class Difference:
    """One way in which an environment differs from its lock, or could not be compared with it."""

    kind: Literal["added", "removed", "moved", "shadowed", "damaged", "unchecked"]
    package: str
    expected: str | None = None
    found: str | None = None
    file: str | None = None
    from_source: bool = field(default=False, compare=False)
    """Whether it is `unchecked` because the lock has only the hash of the package's source."""

    def __str__(self) -> str:
        details = {"added": self.found, "removed": self.expected}
        details |= dict.fromkeys(("damaged", "unchecked"), f"({self.found})")
        detail = details.get(self.kind, f"{self.expected} -> {self.found}")
        return f"{self.kind:8} {self.package} {detail}" + (f": {self.file}" if self.file else "")


def find_record(
    env: Environment, catalog: Catalog, line: str | None = None, target: str | None = None
) -> Record:
    """Return the named record, else the environment's own, else the closest shipped one."""
    copy = (env.base or env).prefix / RECORD_COPY
    if copy.is_file() and not (line or target):
        return Record.read(copy)
    target = full_target(target or env.target())
    if line:
        return catalog.record(line, target)
    have = {(dist.name, dist.version) for dist in env.importable().values()}
    jax = dict(have).get("jax", "")
    if (release := catalog.find(jax)) and release.recipe and release.has_target(target):
        lock = catalog.outline(jax, target).platforms.get(env.platform)
        # The index is asked only if the environment has most of the recipe's versions.
        if lock and 2 * len(have.intersection(lock.versions.items())) > len(lock.wheels):
            return catalog.record(jax, target)

    def likeness(record: Record) -> int:
        return len(have & record.on(env.platform).versions.items())

    records = [catalog.record(n, target) for n in catalog.lines() if target in catalog.targets(n)]
    records = [record for record in records if env.platform in record.platforms]
    if not records or not {"jax", "jaxlib"} & {name for name, _ in have}:
        raise UsageError(
            f"cannot tell which lock {env.prefix} should match: it has no JAX that jaxlock locks",
            "Choose the environment with --python, or name the lock with --line and --target.",
        )
    return max(records, key=likeness)


def verify(
    env: Environment, record: Record, *, check_files: bool = False, origin: "Origin | None" = None
) -> list[Difference]:
    """Return how an environment differs from a record, by the names and versions of its packages.

    `check_files` also compares each file with the archive that has the lock's hash. One that is
    not cached comes from `origin`, by default the user's registries. A package whose archive cannot
    be downloaded is returned as `unchecked`.
    """
    if not check_files:
        return _compare_names(env, record)[0]
    from jaxlock.install.origin import Origin
    from jaxlock.registry import sources

    return compare_files(env, record, origin or Origin(sources.configured()))[0]


def compare_files(
    env: Environment, record: Record, origin: "Origin", used_at: Path | None = None
) -> tuple[list[Difference], "Reference"]:
    """Return the differences in packages and files, and the contents they were compared with.

    `used_at` is the path that was written into the environment's files, if it will run elsewhere.
    """
    from jaxlock.verify import by_file, reference

    found, listed = _compare_names(env, record)
    env = env.base or env
    layout = by_file.layout_for(env)
    if used_at:  # the path that it was built in must then appear in no file
        layout = replace(layout, written=(str(used_at),))
    # The files of another version would all differ, which says nothing more.
    absent = {x.package for x in found if x.kind in ("removed", "moved") and not x.file}
    # The files of a package that has lost its list would all look added.
    find_added = not any(each.kind in ("removed", "damaged") for each in found)
    lock = record.on(env.platform)
    expected = lock.packages if environment.conda_packages(env.prefix) else lock.wheels
    locked = reference.load([x for x in expected if x.name not in absent], origin, layout)
    for package, reason in locked.lacking.items():
        built = isinstance(package, Wheel) and package.is_source
        found.append(Difference("unchecked", package.name, package.filename, reason, None, built))
    for kind, name, problem, file in by_file.problems(env, layout, locked, listed, find_added):
        found.append(Difference(kind, name, None, problem, file))
    return found, locked


def _compare_names(
    env: Environment, record: Record
) -> tuple[list[Difference], list[integrity.Listed]]:
    """Return the differences that show without reading a package's files, and the lists of those.

    A layer's own packages are no difference, unless they hide a locked one or are damaged.
    """
    lock, in_layer, env = record.on(env.platform), layer.own_packages(env), env.base or env
    conda = environment.conda_packages(env.prefix)
    wheels = installed = installed_wheels(env.site_packages, conda)
    found: list[Difference] = []
    if conda:
        found += _conda_differences(conda, lock)
    else:
        if not env.python_version.startswith(record.request.python + "."):
            found.append(Difference("moved", "python", record.request.python, env.python_version))
        locked = {wheel.name for wheel in lock.wheels}
        wheels = [dist for dist in wheels if dist.name in locked or dist.name not in _VENV_SEEDS]
    found += _wheel_differences(wheels, lock)
    found += _shadows(env, lock)
    found += _pixi_lock_differences(env, lock)

    listed = [file for meta in conda.values() for file in integrity.conda_files(env.prefix, meta)]
    for dist in (*installed, *in_layer):
        if (own := integrity.wheel_files(dist)) is None and dist in (*wheels, *in_layer):
            path = str(dist.info / "RECORD")
            found.append(Difference("damaged", dist.name, found="incomplete", file=path))
        listed += own or []
    return found, listed


def in_project(
    differences: list[Difference], env: Environment, root: Path, at_urls: Collection[str]
) -> list[Difference]:
    """Allow for what no record has: the project's own packages, and those that come from URLs."""
    installed = {dist.name: dist for dist in environment.distributions(env.site_packages)}
    own = {name for name, dist in installed.items() if _came_from(dist, root)}
    allowed = {*own, *at_urls}
    kept = (x for x in differences if x.kind != "added" or x.file or x.package not in allowed)
    return [
        *kept,
        *(Difference("removed", n, "from its URL") for n in at_urls if n not in installed),
    ]


def _came_from(dist: Distribution, root: Path) -> bool:
    noted = re.search(r'"url":\s*"(file:[^"]*)"', origin := dist.text("direct_url.json"))
    places = {unquote(each.as_uri()) + "/" for each in (root.absolute(), root.resolve())}
    return bool(noted and "dir_info" in origin and f"{unquote(noted[1])}/".startswith((*places,)))


def remedy(env: Environment, root: Path | None = None) -> str:
    """Return how to restore the locked packages, for the tool that made the environment."""
    if (env.prefix / RECORD_COPY).is_file():
        again = f"jaxlock install {shell.quote(env.prefix)}"
        again += f" --project {shell.quote(root)}" if root else ""
        return f"`{again}` puts the locked packages back, and keeps added ones."
    if (env.prefix / "conda-meta" / "pixi").is_file():
        # pixi links files from its cache, so an edit is there too.
        return "Delete pixi.lock, and run `pixi clean`, `pixi clean cache` and `pixi install`."
    return "Install the lock again, into a new environment."


def installed_wheels(site: Path, conda: dict[str, dict[str, Any]]) -> list[Distribution]:
    """Return the Python packages that no conda package installed."""
    paths = "\n".join(path for meta in conda.values() for path in meta.get("files", []))
    owned = set(re.findall(r"site-packages/([^/\n]+\.(?:dist|egg)-info)", paths))
    return [dist for dist in environment.distributions(site) if dist.info.name not in owned]


def _conda_differences(
    conda: dict[str, dict[str, Any]], lock: PlatformLock
) -> Iterator[Difference]:
    extra = dict(conda)
    for package in lock.conda:
        expected = f"{package.version} {package.build}"
        meta = extra.pop(package.name, None)
        if meta is None:
            yield Difference("removed", package.name, expected)
        elif (found := f"{meta.get('version')} {meta.get('build')}") != expected:
            yield Difference("moved", package.name, expected, found)
        elif (meta.get("sha256") or package.sha256) != package.sha256:
            yield Difference("moved", package.name, package.sha256, meta["sha256"])
    for name, meta in extra.items():
        yield Difference("added", name, found=f"{meta.get('version')} {meta.get('build')}")


def _wheel_differences(installed: list[Distribution], lock: PlatformLock) -> Iterator[Difference]:
    locked = {wheel.name: wheel for wheel in lock.wheels}
    for dist in installed:
        wheel = locked.get(dist.name)
        if dist.name == fixes.NAME:  # it belongs to every lock, and no record lists it
            continue
        if wheel is None:
            yield Difference("added", dist.name, found=dist.version)
        elif not dist.is_version(wheel.version):
            yield Difference("moved", dist.name, wheel.version, dist.version)
        elif (digest := _source_digest(dist, wheel)) != wheel.sha256:
            yield Difference("moved", dist.name, wheel.filename, f"another file ({digest:.12})")
    for name in sorted(locked.keys() - {dist.name for dist in installed}):
        yield Difference("removed", name, locked[name].version)


def _source_digest(dist: Distribution, wheel: Wheel) -> str:
    """Return the hash noted for a wheel that was installed from a URL, or else the lock's."""
    noted = re.search(r'sha256(?:=|":\s*")([0-9a-f]{64})', dist.text("direct_url.json"))
    return noted.group(1) if noted else wheel.sha256


def _shadows(env: Environment, lock: PlatformLock) -> Iterator[Difference]:
    """Yield the locked packages that a copy on PYTHONPATH or in the user's site hides."""
    importable = env.importable()
    for wheel in lock.wheels:
        dist = importable.get(wheel.name)
        if dist and dist.info.parent.resolve() != env.site_packages.resolve():
            yield Difference("shadowed", dist.name, wheel.version, dist.version, str(dist.info))


def _pixi_lock_differences(env: Environment, lock: PlatformLock) -> Iterator[Difference]:
    """Compare the hashes that pixi's own lock, or a deferred wheel in it, has for the wheels."""
    try:
        note = json.loads((env.prefix / "conda-meta" / "pixi").read_bytes())
        name, manifest = note["environment_name"], Path(note["manifest_path"])
    except (OSError, ValueError, KeyError):
        return
    # The note keeps the old path when a workspace is moved.
    beside = env.prefix.parent.parent
    path = (beside.parent if beside.name == ".pixi" else manifest.parent) / "pixi.lock"
    from jaxlock.formats import pixi_deferred
    from jaxlock.formats.pixi_lock import PixiLock

    pixi_lock, locked = PixiLock.read(path), {wheel.name: wheel for wheel in lock.wheels}
    wheels = pixi_lock.wheels(name, env.platform)
    folders = pixi_lock.folders(name, env.platform)
    for chosen in (chosen for chosen in wheels if chosen.name in locked):
        wheel = locked[chosen.name]
        if chosen.name in folders:
            same = wheel.sha256 in pixi_deferred.accepted_hashes(folders[chosen.name])
            found = f"the package in {folders[chosen.name]}"
        else:  # another version is reported from the environment itself
            same = wheel.version != chosen.version or wheel.sha256 == chosen.sha256
            found = f"{chosen.filename} ({chosen.sha256:.12})"
        if not same:
            expected = f"{wheel.filename} ({wheel.sha256:.12})"
            yield Difference("moved", wheel.name, expected, found, str(path))
