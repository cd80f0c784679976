"""Each release of JAX on each hardware: its versions and its proof, or why it is missing."""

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
from scripts.site import hardware, requirement_files
from scripts.site.hardware import Hardware


def listing(repository: Repository, choices: list[Hardware]) -> dict[str, Any]:
    """Return the releases that install, newest first, the others, and where any of them ran."""
    catalog, unavailable = repository.catalog, dict[str, list[str]]()
    for version, reason in catalog.shelf.unavailable().items():
        unavailable.setdefault(reason, []).append(version)
    found: list[dict[str, Any]] = []
    ran = set[str]()
    for version in sorted(catalog.releases(), key=Version, reverse=True):
        recipe = catalog.release(version).recipe
        available = hardware.of_release(catalog, version, choices)
        files = () if recipe else repository.read_line(version).colab
        on_colab = (f"{TARGETS[each.kind]}-{PLATFORM}" for each in files if not each.conflict)
        listed = {
            "version": version,
            "kind": "recipe" if recipe else "line",
            "hardware": hardware.mask((each.id for each in available), choices),
            "colab": hardware.mask(on_colab, choices),
            "needsConda": bool(catalog.outline(version).request.from_conda),
            "defective": bool(recipe and recipe.defects),
        }
        found.append({key: value for key, value in listed.items() if value})
        for each in available:
            if (
                catalog.evidence(version, each.target).platforms[each.platform].highest.level
                == "ran"
            ):
                ran.add(each.id)
    return {"releases": found, "unavailable": unavailable, "ran": hardware.mask(ran, choices)}


def data(repository: Repository, choices: list[Hardware]) -> dict[str, Any]:
    catalog = repository.catalog
    # As in the docs' tables, so that both call the same proofs earlier ones.
    suite = catalog.evidence(catalog.lines()[0], "cpu").measured("linux-64").suite or ""
    found = {}
    for release in catalog.releases():
        request = catalog.outline(release).request
        available = hardware.of_release(catalog, release, choices)
        found[f"releases/{release}"] = {
            "python": request.python,
            "fromConda": [*map(name_in, request.from_conda)],
            "holds": _holds(repository, release),
            "hardware": {
                each.id: _stack(repository, release, each, suite)
                if each in available
                else {"absent": _why_absent(repository, release, each)}
                for each in choices
            },
        }
    return found


def _why_absent(repository: Repository, release: str, chosen: Hardware) -> str:
    target, platform = chosen.target, chosen.platform
    if recipe := repository.catalog.release(release).recipe:
        return recipe.absent.get(target, "Some of its packages have no wheel for this system.")
    if refusal := repository.read_line(release).refused.get(target):
        return f"The package index refused {', '.join(refusal.names)} when the set was made."
    reasons: dict[tuple[str, str | None], str] = {
        (each.target, each.platform): each.reason for each in repository.envs.lines[release].absent
    }
    causes = (target, None), (target, platform), ("cpu", platform)
    return next(filter(None, map(reasons.get, causes)), "No set of packages was made for it.")


def _holds(repository: Repository, release: str) -> dict[str, list[str]]:
    """Return the requirement and the reason of each hold on a library that a visitor can keep."""
    if recipe := repository.catalog.release(release).recipe:
        holds = [[x.requirement, f"Without it, a test fails: {x.error}"] for x in recipe.holds]
    else:
        holds = [[x.requirement, x.reason] for x in repository.envs.lines[release].holds]
    return {name_in(hold[0]): hold for hold in holds if name_in(hold[0]) in IN_LINES}


def _stack(repository: Repository, release: str, chosen: Hardware, suite: str) -> dict[str, Any]:
    catalog, target, platform = repository.catalog, chosen.target, chosen.platform
    record = catalog.outline(release, target)
    versions = record.on(platform).python_packages
    usual = catalog.outline(release).first.python_packages
    proof = catalog.evidence(release, target).platforms[platform]
    cases = faults.in_record(record, platform)
    stack = {
        "versions": {
            name: versions[name] for name in ("jax", "jaxlib", *IN_LINES) if name in versions
        },
        "own": {name: versions[name] for name in sorted(versions.keys() - usual.keys())},
        "glibc": record.request.glibc if platform.startswith("linux") else None,
        "macos": record.request.macos if platform.startswith("osx") else None,
        "faults": {case.fault.name: bool(case.fix) for case in cases},
        "chips": chips.served(proof, record, platform),
        "megabytes": proof.installed_mb,
        "proofs": [_proof(each, suite) for each in (proof, proof.earlier) if each],
        "files": requirement_files.paths(catalog, release, target),
        "fixes": requirement_files.fixes_path(cases),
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
