"""The tables of docs/known-faults.md, from the known faults and what `pixi run faults` measured."""

from collections.abc import Iterable
from pathlib import Path

from jaxlock import faults
from jaxlock.catalog import Catalog
from jaxlock.faults.ledger import Fault, Ledger
from scripts.docs.figures import code, table
from scripts.faults import edges, numerics


def _on(known: Ledger, *backends: str) -> list[Fault]:
    return [fault for fault in known.faults.values() if fault.backend in backends]


def _names(names: Iterable[str]) -> str:
    return ", ".join(map(code, sorted(names)))


def _has_cure(known: Ledger, fault: Fault) -> bool:
    if fault.backend == "cpu":
        return any(known.faulty_releases(fault).values())
    return bool(fault.entry.fixes or fault.entry.hold)


def summary(root: Path) -> str:
    """Return the README's sentence."""
    known = edges.read(root)
    cured = sum(_has_cure(known, fault) for fault in known.faults.values())
    return (
        f"JAX's own releases have {len(known.faults)} [known wrong answers, crashes and slowdowns]"
        f"(docs/known-faults.md), {len(_on(known, 'cpu'))} of them\nreproduced on the "
        f"CPU. The environments fix {cured} by default, and name the rest.\n"
    )


def counts(root: Path) -> str:
    known, rows = edges.read(root), []
    for backend in ("cpu", "gpu", "tpu"):
        own = _on(known, backend)
        kinds = (sum(x.entry.kind == kind for x in own) for kind in ("wrong", "crash", "slow"))
        cured = [fault for fault in own if _has_cure(known, fault)]
        held = sum(bool(fault.entry.hold) for fault in cured)
        cures = held, len(cured) - held, len(own) - len(cured)
        rows.append([backend.upper(), len(own), *kinds, *cures])
    head = ["Backend", "Faults", "Wrong values", "Crashes", "Slowdowns"]
    head += ["Fixed by a version", "Fixed by a setting", "Not fixed"]
    reports = {source for fault in known.faults.values() for source in fault.entry.sources}
    measured = known.measurements
    return (
        f"{table(head, rows)}\nThey come from {len(reports)} reports and source files. "
        f"`pixi run faults` ran the CPU's programs on {len(measured.releases)} releases,\n"
        f"on linux-64 ({measured.processor}).\n"
    )


def by_line(root: Path, catalog: Catalog) -> str:
    known, runs, rows = edges.read(root), numerics.read(root), []
    for line in catalog.lines():
        cases, run = faults.in_versions({"jax": line}, ledger=known), runs.get(line)
        cured, left = ([x.fault.name for x in cases if bool(x.fix) == c] for c in (True, False))
        outcomes = (run.passed, len(run.cured), len(run.failed), run.skipped) if run else [""] * 4
        rows.append([line, _names(cured), _names(left), *outcomes])
    head = ["Line", "Fixed", "Not fixed", "Programs right", "of them, only with the fixes"]
    return table([*head, "Failed, by an unfixed fault", "Skipped"], rows)


def found_unaided(root: Path) -> str:
    known, found = edges.read(root), set[str]()
    whole = {release: run for release, run in numerics.read(root).items() if run.whole}
    for release, run in whole.items():
        found |= numerics.found_faults(known, release, [*run.failed, *run.cured])
    cases = (x for line in whole for x in faults.in_versions({"jax": line}, ledger=known))
    present = {
        x.fault.name for x in cases if x.fault.entry.kind != "slow" and x.fault.entry.sources
    }
    own = {name for name in found if not known.faults[name].entry.sources}
    new = f" They also found {_names(own)}, of which we know no report." if own else ""
    return (
        f"The {len(whole)} lines have {len(present)} reported wrong answers and crashes on "
        f"the CPU. With the fixes off, the numerical programs\nfind {len(found - own)} of them "
        f"unaided: {_names(found - own) or 'none'}.{new}\n"
    )


def listing(root: Path, *backends: str) -> str:
    known = edges.read(root)
    rows = [
        [
            code(fault.name),
            fault.entry.summary.replace("|", "\\|"),
            known.extent(fault).replace("<", "\\<").replace("*", "\\*"),
            known.cure(fault, code),
            ", ".join(map(code, fault.entry.sources)) or "none: we found it",
        ]
        for fault in _on(known, *backends)
    ]
    return table(["Fault", "What goes wrong", "Where", "Fix", "Sources"], rows)
