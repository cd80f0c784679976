"""Links a lock's conda packages, Python among them, with rattler."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxlock._util import cache, files, places
from jaxlock.environment import conda_packages
from jaxlock.errors import JaxlockError
from jaxlock.install import hard_links, jobs, quoting
from jaxlock.install.origin import Origin
from jaxlock.record import CondaPackage, name_in
from jaxlock.registry import store
from jaxlock.registry.sources import default_channel

if TYPE_CHECKING:
    import rattler


def _cache() -> Path:
    return cache.cache_dir() / places.CONDA_CACHE


def relink(
    prefix: Path, packages: Sequence[CondaPackage], origin: Origin, again: Sequence[CondaPackage]
) -> None:
    """Link those of `again` anew, from files that are checked and unpacked afresh."""
    jobs.require_none(prefix)
    store.discard_damaged(again)
    for package in again:
        for unpacked in _cache().glob(f"{package.name}-{package.version}-{package.build}*"):
            files.remove(unpacked)
    link(prefix, packages, origin, again)


def link(
    prefix: Path,
    packages: Sequence[CondaPackage],
    origin: Origin,
    again: Sequence[CondaPackage] = (),
    used_at: Path | None = None,
    platform: str | None = None,
) -> None:
    """rattler only ever sees local files that we have checked, so conda-meta gets no credential.

    `used_at` is the path to write into the files, if they will run elsewhere than in `prefix`.
    `platform` is the packages' own, if that is not this machine's.
    """
    import asyncio

    import rattler.exceptions

    paths = origin.files(packages, "conda packages")
    locked = {package.name for package in packages}
    present = {path.name.rsplit("-", 2)[0] for path in (prefix / "conda-meta").glob("*.json")}
    # It makes no request. Any other client panics on a system that has no certificates.
    with _with_a_home():
        client = rattler.Client.from_config(rattler.Config.from_toml("tls-no-verify = true"))
    try:
        asyncio.run(
            rattler.install(
                [*map(_record, packages, paths)],
                prefix,
                cache_dir=_cache(),
                reinstall_packages={package.name for package in again},
                ignored_packages=present - locked,
                platform=rattler.Subdir(platform) if platform else None,
                client=client,
                execute_link_scripts=False,
                show_progress=False,
                alternative_target_prefix=used_at,
            )
        )
    except (rattler.exceptions.InstallerError, rattler.exceptions.IoError) as error:
        raise JaxlockError(
            f"cannot install the conda packages: {error}",
            f"Check the free space and permissions of {prefix} and {_cache()}, then run it again.",
        ) from None
    quoting.escape_prefix(prefix)


@contextlib.contextmanager
def _with_a_home() -> Iterator[None]:
    """rattler looks for logins in the home folder, and fails for a user who has none."""
    if os.path.expanduser("~") != "~":
        yield
        return
    os.environ["HOME"] = str(cache.cache_dir())
    try:
        yield
    finally:
        del os.environ["HOME"]


def _record(package: CondaPackage, path: Path) -> "rattler.RepoDataRecord":
    import rattler

    pure = rattler.NoArchType("python" if "python" in map(name_in, package.depends) else "generic")
    record = rattler.PackageRecord(
        package.name,
        package.version,
        rattler.BuildString(package.build),
        package.build_number,
        package.subdir,
        noarch=pure if package.subdir == "noarch" else None,
        depends=list(package.depends),
        sha256=bytes.fromhex(package.sha256),
        md5=bytes.fromhex(package.md5),
        size=package.size,
        license=package.license,
        python_site_packages_path=package.python_site_packages_path,
    )
    return rattler.RepoDataRecord(record, package.filename, path.as_uri(), default_channel())


def separate_and_check(
    prefix: Path, packages: Sequence[CondaPackage], pool: Executor
) -> list[CondaPackage]:
    """Give a new environment its own files of these packages, and return the damaged packages."""
    metas, paths = conda_packages(prefix), list[str]()

    def is_sound(package: CondaPackage) -> bool:
        try:
            paths.extend([*_separate(str(prefix), metas[package.name])])
        except (KeyError, FileNotFoundError, ValueError):
            return False
        return True

    largest_first = sorted(packages, key=lambda package: -package.size)
    results = zip(largest_first, pool.map(is_sound, largest_first), strict=True)
    damaged = [package for package, result in results if not result]
    if paths:
        hard_links.widen_modes(prefix, paths)
    return damaged


def _separate(prefix: str, meta: dict[str, Any]) -> Iterator[str]:
    """Yield the path of each file of a package. Raises ValueError at one that has another hash."""
    for entry in meta["paths_data"]["paths"]:
        if entry["path_type"] != "hardlink":
            continue
        path = f"{prefix}{os.sep}{entry['_path']}"
        if entry.get("prefix_placeholder"):
            # rattler lists the hash of whatever it wrote, so only the original can be checked.
            original = Path(meta["extracted_package_dir"], entry["_path"])
            is_in_doubt = _was_changed(original, Path(meta["extracted_package_dir"]))
            found = files.sha256(original) if is_in_doubt else entry.get("sha256")
        else:
            found = hard_links.separate_new(path).hex()
        if found != entry.get("sha256", found):
            raise ValueError(f"{path} is damaged")
        yield path


def _was_changed(file: Path, package: Path) -> bool:
    """Whether a file's inode has changed since its package's folder was put into the cache."""
    return file.exists() and file.stat().st_ctime_ns > package.stat().st_ctime_ns


def holding_the_path(prefix: Path, packages: Sequence[CondaPackage]) -> list[CondaPackage]:
    """Return those that have the environment's path written into a file."""
    metas = conda_packages(prefix)

    def holds(package: CondaPackage) -> bool:
        paths = metas.get(package.name, {}).get("paths_data", {}).get("paths", [])
        return any(x.get("prefix_placeholder") or "entry" in x.get("path_type", "") for x in paths)

    return [*filter(holds, packages)]
