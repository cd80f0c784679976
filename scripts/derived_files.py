"""The files that follow from all the lines together: manifests, deferred wheels and docs."""

from collections.abc import Collection, Sequence

from jaxlock import compatibility
from jaxlock._util import files, swap
from jaxlock.faults import package
from jaxlock.formats import pixi_manifest
from jaxlock.record import Record
from scripts import whole_folder
from scripts.docs import chart, tables
from scripts.pipeline import manifest
from scripts.pipeline.repository import LockedLine, Repository


def texts(repository: Repository) -> dict[str, str | bytes]:
    """Return the content of each file, by its path in the checkout."""
    lines = {name: repository.read_line(name) for name in repository.catalog.lines()}
    if not lines:
        return {}
    dev, folders = repository.catalog.tool("dev"), {n: line.records for n, line in lines.items()}
    at_root = _root_records([*lines.values()])
    derived: dict[str, str | bytes] = {"pixi.toml": repository.pixi_manifest(at_root, ".")}
    derived |= {
        f"lockfiles/{n}/pixi.toml": repository.pixi_manifest(x, "../..") for n, x in folders.items()
    }
    derived |= manifest.deferred_files([at_root, *folders.values()], dev)
    records = [record for line in folders.values() for record in line.values()]
    derived[manifest.MAPPING] = pixi_manifest.mapping_text([dev, *records])
    if any(map(package.for_record, records)):
        derived |= package.current().beside(f"{manifest.FIXES}/")
    measured = [*filter(None, (compatibility.read(n, repository.compatibility) for n in lines))]
    if measured:
        derived["docs/figures/compatibility.svg"] = chart.draw(measured)
    colab = {name: line.colab for name, line in lines.items()}
    refused = {name: line.refused for name, line in lines.items()}
    return derived | tables.filled_pages(
        repository.root, repository.catalog, repository.envs, colab, measured, refused=refused
    )


def write(repository: Repository) -> None:
    derived = texts(repository)
    for name, content in derived.items():
        path, data = repository.root / name, swap.as_bytes(content)
        if not path.exists() or path.read_bytes() != data:
            files.write_bytes(path, data)
    for folder in unused_wheels(repository, derived):  # only now that no manifest names them
        files.remove(repository.root / folder)


def unused_wheels(repository: Repository, derived: Collection[str]) -> list[str]:
    """Return what lies among the deferred wheels or the fixes, and that no manifest names."""
    used = {*derived, *(name.rpartition("/")[0] for name in derived)}
    there = (
        p for x in (manifest.DEFERRED, manifest.FIXES) for p in (repository.root / x).glob("[!.]*")
    )
    # git leaves the bytecode behind when it removes a folder.
    kept = (p for p in there if p.is_file() or whole_folder.contents(p))
    return sorted({path.relative_to(repository.root).as_posix() for path in kept} - used)


def _root_records(newest_first: Sequence[LockedLine]) -> dict[str, Record]:
    """Return the newest line's records. An older line fills in for a target that was refused."""
    current = newest_first[0]
    older = (r for line in reversed(newest_first) for r in line.records.values())
    return {r.target: r for r in older if r.target in current.refused} | current.records
