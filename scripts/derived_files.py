"""The files that follow from all the lines together: manifests, deferred wheels and docs."""

from collections.abc import Mapping, Sequence

from jaxlock import compatibility
from jaxlock._util import files, swap
from jaxlock.record import Record
from scripts.docs import chart, tables
from scripts.pipeline import manifest
from scripts.pipeline.repository import LockedLine, Repository


def texts(repository: Repository) -> dict[str, str]:
    """Return the text of each file, by its path in the checkout."""
    lines = {name: repository.read_line(name) for name in repository.catalog.lines()}
    if not lines:
        return {}
    dev, folders = repository.catalog.tool("dev"), {n: line.records for n, line in lines.items()}
    at_root = _root_records([*lines.values()])
    derived = {"pixi.toml": repository.pixi_manifest(at_root, ".")}
    derived |= {
        f"lockfiles/{n}/pixi.toml": repository.pixi_manifest(x, "../..") for n, x in folders.items()
    }
    derived |= manifest.deferred_files([at_root, *folders.values()], dev)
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
    for name, text in derived.items():
        path = repository.root / name
        if not path.exists() or path.read_bytes() != text.encode():
            files.write_text(path, text)
    for folder in unused_deferred(repository, derived):  # only now that no manifest names them
        files.remove(repository.root / folder)


def unused_deferred(repository: Repository, derived: Mapping[str, str]) -> list[str]:
    """Return what lies among the deferred wheels and is not one that a manifest names."""
    used = {*derived, *(name.rpartition("/")[0] for name in derived)}
    there = (repository.root / manifest.DEFERRED).glob("[!.]*")
    # git leaves the bytecode behind when it removes a folder.
    kept = (p for p in there if p.is_file() or swap.contents(p))
    return sorted({f"{manifest.DEFERRED}/{path.name}" for path in kept} - used)


def _root_records(newest_first: Sequence[LockedLine]) -> dict[str, Record]:
    """Return the newest line's records. An older line fills in for a target that was refused."""
    current = newest_first[0]
    older = (r for line in reversed(newest_first) for r in line.records.values())
    return {r.target: r for r in older if r.target in current.refused} | current.records
