"""A saved run of the smoke tests, to attach to an issue: a proof of a lock, or a plain report."""

from dataclasses import dataclass, field
from pathlib import Path

from jaxlock import environment, verify
from jaxlock._util import schema, sealed
from jaxlock._util.console import redacted
from jaxlock.catalog import Catalog
from jaxlock.environment import Environment, integrity, layer
from jaxlock.errors import JaxlockError
from jaxlock.evidence import Proof
from jaxlock.record import Record, Word
from jaxlock.smoke.runner import Report

_MOST_SHOWN = 5


@dataclass(frozen=True)
class Lock:
    line: Word
    record: str
    """The record's digest."""


@dataclass(frozen=True)
class SavedRun:
    target: Word
    platform: Word
    versions: dict[str, str]
    proof: Proof
    lock: Lock | None = None
    """The lock that the environment was, exactly. A run without one raises no lock's level."""
    failed: dict[str, str] = field(default_factory=dict)
    """The tests that failed, with their errors. Only a report on the suite has any."""

    def dumps(self) -> str:
        """Return the file's text, with no secret: it is written to be made public."""
        return sealed.dumps(schema.load(SavedRun, redacted(schema.plain(self)), "the run"))


def as_proof(report: Report, env: Environment, record: Record) -> SavedRun:
    """Return a passing run in an environment that `exact_record` accepted."""
    proof, lock = report.proof(installed_mb(env)), Lock(record.line, record.digest)
    return SavedRun(report.target, report.platform, report.versions, proof, lock)


def as_suite_report(report: Report) -> SavedRun:
    failed = {result.test: result.error for result in report.with_outcome("failed")}
    return SavedRun(report.target, report.platform, report.versions, report.proof(), failed=failed)


def exact_record(env: Environment, catalog: Catalog) -> Record:
    """Return the shipped record that the environment matches file by file, or raise an error."""
    jax, target = env.importable().get("jax"), env.target()
    line = jax.version if jax and jax.version in catalog.lines() else None
    if not line:
        why = f"jax {jax.version} is not one of the lines" if jax else "it has no jax"
    elif target not in catalog.targets(line):
        why = f"line {line} has no target {target}"
    elif env.platform not in (record := catalog.record(line, target)).platforms:
        why = f"{record.title} has no lock for {env.platform}"
    elif differences := _differences(env, record):
        why = f"it differs from {record.title}:" + "".join(f"\n  {x}" for x in differences)
    else:
        return record
    raise JaxlockError(
        f"--evidence needs an environment that is exactly its lock, and {env.prefix} is not: {why}",
        "Make one with `jaxlock install`, or save a run on these packages with --report FILE.",
    )


def _differences(env: Environment, record: Record) -> list[str]:
    # The lock has no hash for the files that are built from a source release, on any machine.
    found = [str(x) for x in verify.verify(env, record, check_files=True) if not x.from_source]
    found += (f"added    {x.name} {x.version} (in the layer)" for x in layer.own_packages(env))
    # `verify` lets a venv have any Python of the right minor version, and a proof covers Python.
    if not environment.conda_packages((env.base or env).prefix):
        found.insert(0, "its Python is not the locked one")
    more = len(found) - _MOST_SHOWN
    return [*found[:_MOST_SHOWN], f"and {more} more"] if more > 0 else found


def installed_mb(env: Environment) -> int:
    """Return the size of the installed packages, to the nearest ten, without bytecode."""
    env = env.base or env
    conda = environment.conda_packages(env.prefix)
    listed = [file for meta in conda.values() for file in integrity.conda_files(env.prefix, meta)]
    for dist in verify.installed_wheels(env.site_packages, conda):
        listed += integrity.wheel_files(dist) or []
    return round(sum(Path(file.path).lstat().st_size for file in listed) // 10**6, -1)
