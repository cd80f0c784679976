"""Install locks afresh with every hash checked, run the smoke tests, and write the evidence."""

import argparse
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from jaxlock import environment, files, hardware, integrity, platforms, sealed, verify
from jaxlock.catalog import Catalog, full_target, pick_line
from jaxlock.console import say
from jaxlock.errors import JaxlockError, handled
from jaxlock.evidence import Evidence, Proof
from jaxlock.install import install
from jaxlock.install.origin import Origin
from jaxlock.record import Record
from jaxlock.registry import sources
from jaxlock.smoke import pytest_set, runner
from jaxlock.smoke.report import Report
from scripts import ROOT, memo
from scripts.repository import Repository


class SmokeFailed(JaxlockError):
    def __init__(self, title: str, report: Report) -> None:
        super().__init__(
            f"{title} failed its smoke tests:\n{report.summary()}",
            "`pixi run curate LINE` looks for the package at fault. The old lock is unchanged.",
        )
        self.report = report


def smoke(
    env: environment.Environment, catalog: Catalog, title: str, options: runner.Options
) -> Report:
    """A whole run that must pass. Here libtpu never gets a network unless it has a TPU."""
    pytest = pytest_set.cached(catalog.tool("pytest"), Origin(sources.public()))
    isolate = env.target() == "tpu" or bool(runner.without_network())
    report = runner.run(env, pytest, replace(options, isolate=isolate))
    if not report.ok:
        raise SmokeFailed(title, report)
    return report


def proof_of(report: Report, installed_mb: int | None = None) -> Proof:
    on_cpu = report.facts["devices"]["platform"] == "cpu"
    return Proof(
        level=report.level or "locked",
        suite=report.suite,
        hardware=f"{hardware.processor()} (devices: {report.devices})"
        if on_cpu
        else report.devices,
        passed=len(report.with_outcome("passed")),
        left_out=report.left_out(),
        compiled_for=tuple(report.compiled_for),
        installed_mb=installed_mb,
        cuda_libraries=report.facts.get("cuda_libraries", {}),
        gpu_architectures={
            k: tuple(v) for k, v in report.facts.get("gpu_architectures", {}).items()
        },
        defects=report.defects(),
    )


def measure(
    record: Record,
    catalog: Catalog,
    require_device: bool = False,
    defects: Mapping[str, str] | None = None,
) -> Proof:
    runner.platform_for(record.target, hardware.detect(), require_device)  # before gigabytes
    say(f"Proving {record.title}")
    with files.scratch() as scratch:
        prefix = scratch / "env"
        install(prefix, record, Origin(sources.public()))
        env = environment.inspect(prefix)
        if differences := verify.verify(env, record, check_files=True):
            raise JaxlockError("the install is not its lock:\n" + "\n".join(map(str, differences)))
        installed_mb = _size(env)
        options = runner.Options(require_device, defects=defects or {})
        return proof_of(smoke(env, catalog, record.title, options), installed_mb)


def _size(env: environment.Environment) -> int:
    """In megabytes, to the nearest ten, without bytecode."""
    conda = environment.conda_packages(env.prefix)
    listed = [file for meta in conda.values() for file in integrity.conda_files(env.prefix, meta)]
    for dist in verify.installed_wheels(env.site_packages, conda):
        listed += integrity.wheel_files(dist) or []
    return round(sum(Path(file.path).lstat().st_size for file in listed) // 10**6, -1)


def carried_over(record: Record, old: Evidence | None, suite: str) -> Evidence:
    """Only what was shown for this very record by this very suite still counts."""
    proofs = old.platforms if old and old.record == record.digest else {}
    current = {platform: proof for platform, proof in proofs.items() if proof.suite == suite}
    return Evidence(record.digest, {p: current.get(p, Proof("locked")) for p in record.platforms})


def completed(record: Record, old: Evidence | None, repository: Repository) -> Evidence:
    """The evidence, with this platform proven if it was not."""
    evidence, here = carried_over(record, old, repository.suite), platforms.current()
    if here not in record.platforms or evidence.platforms[here].level != "locked":
        return evidence
    defects = repository.envs.lines[record.line].defects_on(record.target)
    proof = remembered(
        record, repository, lambda: measure(record, repository.catalog, False, defects)
    )
    return evidence.with_proof(here, proof)


def remembered(subject: object, repository: Repository, prove: Callable[[], Proof]) -> Proof:
    """A proof stays in the cache, so a run that is killed or fails later need not repeat it."""
    return memo.remembered(Proof, "proofs", f"{sealed.digest(subject)} {repository.suite}", prove)


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run prove", description=__doc__)
    parser.add_argument("line", nargs="?", help="default: every line")
    parser.add_argument("target", nargs="?", help="default: every target for this platform")
    parser.add_argument("--require-device", action="store_true", help="fail without the GPU or TPU")
    args = parser.parse_args()
    repository, here = Repository(ROOT), platforms.current()
    catalog = repository.catalog
    with repository.writing():
        for name in [pick_line(args.line, catalog.lines())] if args.line else catalog.lines():
            line = repository.read_line(name)
            if args.target:
                catalog.record(name, args.target).on(here)
            for target, record in line.records.items():
                if here in record.platforms and full_target(args.target or target) == target:
                    defects = repository.envs.lines[name].defects_on(target)
                    proof = measure(record, catalog, args.require_device, defects)
                    old = carried_over(record, line.evidence.get(target), repository.suite)
                    line = replace(
                        line, evidence={**line.evidence, target: old.with_proof(here, proof)}
                    )
                    repository.write_line(name, line)
                    repository.write_derived()
                    print(f"{name} {target} on {here}: {proof.level}")
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
