"""Writes a record in another tool's format, with the URLs of the user's own registries."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from jaxlock import faults, formats, patches
from jaxlock._util import cache, files
from jaxlock._util.console import say
from jaxlock.catalog import Catalog
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.errors.credentials import urls
from jaxlock.errors.credentials.shapes import STARS
from jaxlock.faults import package
from jaxlock.faults.package import FixesPackage
from jaxlock.formats import conda_lock, cyclonedx, pixi_workspace, pylock, requirements
from jaxlock.record import Package, Record
from jaxlock.registry import bundle, store
from jaxlock.registry.fetch import fetch, locate
from jaxlock.registry.sources import Sources, without_credentials

__all__ = ["export", "render"]


def render(kind: str, record: Record, sources: Sources) -> str:
    """Return a format that is one text file. Its first lines name any fix that it lacks."""
    require_possible(kind, record)
    if kind == "requirements":
        return requirements.requirements(record)
    if kind == "constraints":
        return requirements.constraints(record)
    if kind == "cyclonedx":
        return cyclonedx.dumps(record)
    if kind == "pylock":
        formats.require_wheels_suffice(record)  # before the look-ups
        return pylock.dumps(record, _addresses(record, sources))
    if kind == "conda-lock":
        channel = without_credentials(sources.channel_address())
        return conda_lock.dumps(record, _addresses(record, sources), channel)
    raise UsageError(f"the format {kind} is not a text file", "Say where to put it with -o PATH.")


def export(
    kind: str, record: Record, path: Path, sources: Sources, platforms: Sequence[str] = ()
) -> None:
    """Write a record to `path` in a format, for these `platforms` or by default for all."""
    part = on_platforms(record, platforms)
    require_possible(kind, part)
    if kind == "bundle":
        _bundle(record, _packages(part), path, sources)
    elif kind == "pixi":
        _pixi(part, path, sources)
    else:
        fixes = _fixes_beside(kind, part)
        write_file(kind, path, lambda: render(kind, package.added_to(part, fixes), sources), fixes)


def require_possible(kind: str, record: Record) -> None:
    """Raise if the format installs from an index, and the record has a patched wheel.

    Constraints name the patched version, so they keep the unpatched release out.
    """
    if kind not in ("bundle", "sif", "constraints", "cyclonedx"):
        patches.require_none(record, f"the format {kind}")


def _fixes_beside(kind: str, record: Record) -> FixesPackage | None:
    can_name_a_file = kind in ("requirements", "pylock")
    return package.for_pip(faults.in_record(record)) if can_name_a_file else None


def warnings(kind: str, record: Record, to_a_file: bool) -> list[str]:
    """Return what is unsafe about an export, because it lacks the package with the fixes."""
    fixes = _fixes_beside(kind, record)
    if kind in ("bundle", "pixi", "sif", "colab", "cyclonedx") or (to_a_file and fixes):
        return []
    tip = ["With -o FILE, the fixes are written beside it."] if fixes else []
    return [*formats.warnings(record), *tip]


def write_file(
    kind: str, path: Path, text: Callable[[], str], fixes: FixesPackage | None = None
) -> None:
    """Write an export, and beside it the wheel of the fixes that it names."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder", f"The format {kind} is one file: give its name.")
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a plain file", "Use `-o -` for standard output.")
    content = text()
    if fixes:
        files.write_bytes(path.absolute().with_name(fixes.wheel.filename), fixes.archive)
        say(f"Keep {fixes.wheel.filename} beside {path.name}: it fixes known faults of this JAX.")
    files.write_text(path.resolve(), content)


def hosts(record: Record, sources: Sources) -> dict[str, str]:
    """Return the values of the two host variables that a committed conda-lock.yml uses."""
    wheel = record.first.wheels[0]
    address = _file_urls([wheel], sources)[wheel.sha256]
    if not address.endswith(conda_lock.public_path(wheel)):
        tip = "Use `jaxlock export --format conda-lock`, which writes your index's own URLs."
        raise JaxlockError(f"your index does not use the same file paths as PyPI: {address}", tip)
    found = {
        "CONDA_FORGE": without_credentials(sources.channel_address()),
        "PYPI_FILES": address.removesuffix(conda_lock.public_path(wheel)),
    }
    _warn_of_tokens(found.values())
    return found


def on_platforms(record: Record, platforms: Sequence[str]) -> Record:
    return record.with_platforms({p: record.on(p) for p in platforms or record.platforms})


def _packages(record: Record) -> list[Package]:
    return [each for lock in record.platforms.values() for each in lock.packages]


def _addresses(record: Record, sources: Sources, *others: str) -> formats.Addresses:
    """Return each file's URL. The fixes' wheel has a path, since it lies beside the export.

    `others` are the URLs that the export holds besides.
    """
    found = _file_urls([each for each in _packages(record) if each.name != package.NAME], sources)
    _warn_of_tokens([*others, *found.values()])
    return lambda each: found.get(each.sha256) or f"./{each.filename}"


def _file_urls(packages: Sequence[Package], sources: Sources) -> dict[str, str]:
    """Return the URL of each file by its SHA-256, with no secret."""
    registries = [*filter(None, (*sources.indexes, *sources.find_links, sources.channel))]
    found = locate(packages, sources)
    return {sha256: urls.for_export(url, registries) for sha256, url in found.items()}


def _warn_of_tokens(written: Iterable[str]) -> None:
    starts = (url.partition(STARS)[0] + STARS for url in written if STARS in url)
    if places := ", ".join(dict.fromkeys(starts)):
        say(
            f"warning: The token in the path of {places} is left out. Put it in place of the stars "
            "before you install, or use the format requirements or bundle, which holds no URL."
        )


def _pixi(record: Record, folder: Path, sources: Sources) -> None:
    manifest = folder / "pixi.toml"
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file", "The format pixi is a folder: give a new name.")
    if manifest.exists() and not files.read_text(manifest).startswith("# Generated by jaxlock"):
        tip = "Export into another folder."
        raise UsageError(f"{manifest} already exists, and jaxlock did not write it", tip)
    if not sources.indexes:
        raise UsageError("pixi needs an index, and no-index is set", "Give one with --index-url.")
    channel = without_credentials(sources.channel_address())
    index = without_credentials(sources.index_addresses()[0])
    addresses = _addresses(record, sources, index)
    for name, content in pixi_workspace.files(record, addresses, channel, index).items():
        files.write_bytes(folder / name, content)


def _bundle(record: Record, packages: list[Package], path: Path, sources: Sources) -> None:
    empty_folder = path.is_dir() and not any(path.iterdir()) and path.suffix != ".tar"
    if os.path.lexists(path) and not empty_folder:
        raise UsageError(f"{path} already exists", "Delete it, or choose another path.")
    pytest = Catalog().tool("pytest")
    packages = [*packages, *pytest.first.wheels]
    with cache.in_use():
        store.discard_damaged(packages)
        fetch(packages, sources)
        bundle.write(path.absolute(), record, pytest, packages)
