"""The known faults, and which of them each release has."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from jaxlock import faults
from jaxlock.catalog import Catalog
from jaxlock.faults import ledger
from jaxlock.faults.ledger import Fault


def data(catalog: Catalog) -> dict[str, Any]:
    known = ledger.shipped()
    counts, installable = {}, catalog.releases()
    found: dict[str, Any] = {"ledger": {name: _fault(x) for name, x in known.faults.items()}}
    for release in installable:
        records = (catalog.outline(release, target) for target in catalog.targets(release))
        versions = {x: catalog.outline(release).first.versions[x] for x in ("jax", "jaxlib")}
        cases = faults.in_versions(versions, ledger.BACKENDS)
        cases += (case for record in records for case in faults.in_record(record))
        cases = [*{case.fault.name: case for case in cases}.values()]
        measured = faults.measured_release(versions)
        found[f"faults/{release}"] = {
            "measured": bool(measured),
            "cases": [_case(case, measured, installable) for case in cases],
            "unable": [x for x, it in known.measurements.faults.items() if measured in it.unable],
            "variables": {
                backend: _variables(x.fix for x in cases if x.fault.backend in ("cpu", backend))
                for backend in ledger.BACKENDS
            },
        }
        on_cpu = [case for case in cases if case.fault.backend == "cpu"]
        counts[release] = [sum(bool(x.fix) == cured for x in on_cpu) for cured in (True, False)]
    return found | {"faults/counts": counts}


def _fault(fault: Fault) -> dict[str, Any]:
    entry = fault.entry
    return {
        "backend": fault.backend,
        "kind": entry.kind,
        "summary": entry.summary,
        "where": ledger.shipped().extent(fault),
        "hold": entry.hold,
        "workaround": entry.workaround,
        "refuse": entry.refuse,
        "sources": [[source, _url(source)] for source in entry.sources],
    }


def _url(source: str) -> str:
    repository, mark, rest = re.split("([#:])", source, maxsplit=1)
    return f"https://github.com/{repository}/{'issues' if mark == '#' else 'blob/HEAD'}/{rest}"


def _case(case: faults.Case, measured: str | None, installable: Collection[str]) -> dict[str, Any]:
    """`goneIn` is the next release on which the fault's program ran and was right."""
    known, gone = ledger.shipped(), None
    if measured and (result := known.measurements.faults.get(case.fault.name)):
        every = [*known.measurements.releases]
        later = (x for x in every[every.index(measured) :] if x in installable)
        gone = next((x for x in later if x not in (*result.faulty, *result.unable)), None)
    return {"name": case.fault.name, "fix": _variables([case.fix]), "goneIn": gone}


def _variables(fixes: Iterable[str]) -> list[tuple[str, str]]:
    return [*faults.as_variables(filter(None, fixes)).items()]
