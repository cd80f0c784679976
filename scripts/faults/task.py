"""The steps of `pixi run faults`, and what `check` asks of their results."""

from collections.abc import Collection, Iterator

from packaging.version import Version

from jaxlock import faults
from jaxlock.any_release import ReleaseCatalog
from jaxlock.errors import JaxlockError
from jaxlock.faults import ledger, package
from jaxlock.registry import sources
from scripts import derived_files
from scripts.faults import costs, edges, numerics
from scripts.pipeline.repository import Repository

STEPS = ("edges", "numerics", "costs")
_AGAIN = "run `pixi run faults`"


def _releases(repository: Repository) -> list[str]:
    """Return the lines and recipes, and the newer releases that only the API index knows yet."""
    shipped, unavailable = repository.catalog.releases(), repository.catalog.shelf.unavailable()
    indexed = repository.indexed_releases().values()
    new = (x.version for x in indexed if Version(x.version) > Version(shipped[0]) and not x.yanked)
    return [*(release for release in new if release not in unavailable), *shipped]


def measure(
    repository: Repository,
    steps: Collection[str] = (),
    *,
    again: Collection[str] = (),
    retime: bool = False,
) -> None:
    """Measure what is new or has changed, and write every file that carries the fixes."""
    root, steps = repository.root, steps or STEPS
    catalog = ReleaseCatalog(repository.catalog.folder, sources.public)
    try:
        if "edges" in steps:
            edges.measure(root, catalog, _releases(repository), again)
        if "numerics" in steps:
            numerics.measure(root, catalog, catalog.releases())
        if "costs" in steps and (retime or costs.unmeasured(root, edges.read(root))):
            costs.measure(root, catalog)
    finally:
        ledger.shipped.cache_clear()
        package.current.cache_clear()
        with repository.writing():
            for name in repository.catalog.lines():
                repository.write_line(name, repository.read_line(name))
            derived_files.write(repository)
    if "numerics" in steps and (found := [*numerics.unexplained(root, edges.read(root))]):
        tip = "Reduce each to a program, and give it an entry whose `numerics` names those tests."
        raise JaxlockError("\n".join(found), tip)


def problems(repository: Repository) -> Iterator[str]:
    root, catalog = repository.root, repository.catalog
    known = edges.read(root)
    if not known.faults:
        return
    programs = {path.name for path in (root / edges.PROGRAMS).glob("*.py")}
    if odd := programs ^ {fault.program for fault in known.faults.values()}:
        yield from (f"{edges.PROGRAMS / name} needs both a file and an entry" for name in odd)
        return
    yield from (f"the fault {name} is not measured: {_AGAIN}" for name in edges.stale(root, known))
    if new := [x for x in catalog.releases() if x not in known.measurements.releases]:
        yield f"the faults' programs have not run on jax {', '.join(new)}: {_AGAIN}"
    for name, measured in known.measurements.faults.items():
        if name not in known.faults:
            yield f"{edges.FILE} has {name}, which the ledger lacks: {_AGAIN}"
        elif not measured.faulty:
            yield f"the program of {name} shows the fault on no release"
        elif not all(measured.faulty.values()) and not known.faults[name].entry.tried:
            yield f"{name} has no cure on some release, so `tried` must say what was tried"
    yield from (f"the cost of {x} is not measured: {_AGAIN}" for x in costs.unmeasured(root, known))
    yield from numerics.unexplained(root, known)
    for release in catalog.releases():
        for record in (catalog.outline(release, target) for target in catalog.targets(release)):
            unheld = (case.fault.name for case in faults.in_record(record) if case.hold)
            yield from (f"{record.title} has {name}, which a hold cures" for name in unheld)


def notes(repository: Repository) -> Iterator[str]:
    root, catalog = repository.root, repository.catalog
    known = edges.read(root)
    if known.faults and (old := numerics.stale(root, known, catalog.lines(), catalog.releases())):
        yield f"{len(old)} releases have not run the present numerical programs: {_AGAIN}."
