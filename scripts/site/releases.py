"""Each release of JAX on each hardware: its versions and its proof, or why it is missing."""

from collections.abc import Sequence
from typing import Any

from packaging.version import Version

from jaxlock import faults
from jaxlock.evidence import Proof
from jaxlock.export.colab import overlay
from jaxlock.export.colab.runtime import PLATFORM, TARGETS
from jaxlock.libraries import IN_LINES
from jaxlock.record import name_in
from scripts.docs import chips
from scripts.pipeline.repository import Repository
from scripts.site import requirement_files
from scripts.site.hardware import Hardware


def listing(repository: Repository, choices: Sequence[Hardware]) -> list[dict[str, Any]]:
    """Return every release, newest first. A line has the hardware that it is locked for."""
    catalog, reasons = repository.catalog, repository.catalog.shelf.unavailable()
    found: dict[str, dict[str, Any]] = {
        version: {"kind": "unavailable", "reason": reason} for version, reason in reasons.items()
    }
    found |= {version: {"kind": "recipe"} for version in catalog.shelf.releases()}
    for line in catalog.lines():
        locked = [each.id for each in choices if _has(repository, line, each)]
        found[line] = {"kind": "line", "hardware": locked}
    return [{"version": x, **found[x]} for x in sorted(found, key=Version, reverse=True)]


def data(repository: Repository, choices: Sequence[Hardware]) -> dict[str, Any]:
    catalog = repository.catalog
    # As in the docs' tables, so that the stars are the same.
    suite = catalog.evidence(catalog.lines()[0], "cpu").measured("linux-64").suite or ""
    found = {}
    for release in catalog.releases():
        request = catalog.outline(release).request
        found[f"releases/{release}"] = {
            "python": request.python,
            "fromConda": [*map(name_in, request.from_conda)],
            "hardware": {
                each.id: _stack(repository, release, each, suite)
                if _has(repository, release, each)
                else {"absent": _why_absent(repository, release, each)}
                for each in choices
            },
        }
    return found


def _has(repository: Repository, release: str, hardware: Hardware) -> bool:
    catalog = repository.catalog
    if hardware.target not in catalog.targets(release):
        return False
    return hardware.platform in catalog.evidence(release, hardware.target).platforms


def _why_absent(repository: Repository, release: str, hardware: Hardware) -> str:
    target, platform = hardware.target, hardware.platform
    if recipe := repository.catalog.release(release).recipe:
        if target not in recipe.targets:
            return recipe.absent.get(target, "Its recipe does not have this target.")
        return f"Its recipe was solved only for {', '.join(recipe.targets[target].platforms)}."
    if refusal := repository.read_line(release).refused.get(target):
        return f"The index refused {', '.join(refusal.names)} when the line was locked."
    reasons: dict[tuple[str, str | None], str] = {
        (each.target, each.platform): each.reason for each in repository.envs.lines[release].absent
    }
    causes = (target, None), (target, platform), ("cpu", platform)
    return next(filter(None, map(reasons.get, causes)), "The line was not locked for it.")


def _stack(repository: Repository, release: str, hardware: Hardware, suite: str) -> dict[str, Any]:
    catalog, target, platform = repository.catalog, hardware.target, hardware.platform
    record = catalog.outline(release, target)
    versions = record.on(platform).python_packages
    usual = catalog.outline(release).first.python_packages
    proof = catalog.evidence(release, target).platforms[platform]
    stack = {
        "versions": {
            name: versions[name] for name in ("jax", "jaxlib", *IN_LINES) if name in versions
        },
        "own": {name: versions[name] for name in sorted(versions.keys() - usual.keys())},
        "glibc": record.request.glibc if platform.startswith("linux") else None,
        "macos": record.request.macos if platform.startswith("osx") else None,
        "driver": record.driver,
        "chips": chips.served(proof, record, platform),
        "megabytes": proof.installed_mb,
        "proofs": [_proof(each, suite) for each in (proof, proof.earlier) if each],
        "files": requirement_files.paths(catalog, release, target),
        "fixes": requirement_files.fixes_path(faults.in_record(record, platform)),
    }
    if recipe := catalog.release(release).recipe:
        return stack | {"defects": recipe.defects, "colab": [], "behind": []}
    line = repository.read_line(release)
    defects = repository.envs.lines[release].defects_on(target, platform) | proof.defects
    colab = [
        {
            "runtime": each.runtime,
            "conflict": each.conflict,
            "file": None if each.conflict else requirement_files.path(release, each.path),
            "fixes": requirement_files.fixes_path(
                overlay.cases(each, repository.envs.runtimes[each.runtime])
            ),
            "restart": each.restart,
            "proof": _proof(each.replica or Proof("locked"), suite),
        }
        for each in sorted(line.colab, key=lambda each: each.runtime, reverse=True)
        if (TARGETS[each.kind], PLATFORM) == (target, platform)
    ]
    behind = line.refused[target].names if target in line.refused else ()
    return stack | {"defects": defects, "colab": colab, "behind": [*behind]}


def _proof(proof: Proof, suite: str) -> dict[str, Any]:
    return {
        "level": proof.level,
        "earlierSuite": proof.is_stale(suite),
        "passed": proof.passed,
        "on": proof.emulator or (proof.hardware if proof.level == "ran" else None),
    }
