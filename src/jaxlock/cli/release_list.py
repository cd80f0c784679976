"""What `list --releases` prints, as text and as JSON."""

import itertools
from typing import Any

from packaging.version import Version

from jaxlock.catalog import Catalog
from jaxlock.cli import options

_LEGEND = """
line    shipped as locks; `jaxlock list` shows how far each target is proven
recipe  shipped as versions, and locked on your machine; only the CPU on linux-64 is proven
A newer release is resolved on your machine when you first ask for it, and we have not tested it."""
_STAR = "*       proven by an earlier version of the smoke tests"


def fields(catalog: Catalog, suite: str) -> list[dict[str, Any]]:
    """Return every release, newest first."""
    reasons, found = catalog.shelf.unavailable(), []
    for version in sorted({*catalog.releases(), *reasons}, key=Version, reverse=True):
        row: dict[str, Any] = {"version": version, "kind": "unavailable", "available": False}
        row |= {"reason": reasons.get(version), "python": None, "cutoff": None, "targets": []}
        row |= {"evidence": None, "earlier_suite": False, "defects": {}}
        if version not in reasons:
            release = catalog.release(version)
            request = release.outline().request
            proof = release.evidence("cpu").measured("linux-64").highest
            row |= {"kind": release.kind, "available": True}
            row |= {"python": request.python, "cutoff": request.cutoff}
            row |= {"targets": catalog.targets(version), "evidence": proof.level}
            row |= {"earlier_suite": proof.is_stale(suite), "defects": proof.defects}
        found.append(row)
    return found


def text(releases: list[dict[str, Any]]) -> str:
    rows = [["release", "kind", "python", "cutoff", "targets", "on the CPU"]]
    for each in (each for each in releases if each["available"]):
        level = each["evidence"] + ("*" if each["earlier_suite"] else "")
        tests = ", ".join(test.rpartition("::")[2] for test in each["defects"])
        cells = [each["version"], each["kind"], each["python"], each["cutoff"] or "none"]
        rows.append(
            [*cells, " ".join(each["targets"]), f"{level}; fails {tests}" if tests else level]
        )
    gone = []
    for reason, group in itertools.groupby(releases, lambda each: each["reason"]):
        newest, *others = (each["version"] for each in group)
        if reason:
            gone.append([f"  {others[-1]} to {newest}" if others else f"  {newest}", reason])
    lines = options.table(rows) + (
        ["", "Cannot be installed:", *options.table(gone)] if gone else []
    )
    star = [_STAR] if any(each["earlier_suite"] for each in releases) else []
    return "\n".join([*lines, _LEGEND, *star])
