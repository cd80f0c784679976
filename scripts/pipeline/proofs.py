"""Runs the smoke tests in an installed environment, and turns their report into a proof."""

from collections.abc import Callable
from dataclasses import replace

from jaxlock import environment
from jaxlock._util import sealed
from jaxlock.catalog import Catalog
from jaxlock.environment.isolation import without_network
from jaxlock.errors import JaxlockError
from jaxlock.evidence import Proof
from jaxlock.install import pytest_set
from jaxlock.install.origin import Origin
from jaxlock.registry import sources
from jaxlock.smoke import runner
from jaxlock.smoke.runner import Report
from scripts.pipeline import result_cache
from scripts.pipeline.repository import Repository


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
    isolate = env.target() == "tpu" or bool(without_network())
    report = runner.run(env, pytest, replace(options, isolate=isolate))
    if not report.ok:
        raise SmokeFailed(title, report)
    return report


def remembered(subject: object, repository: Repository, prove: Callable[[], Proof]) -> Proof:
    """A proof stays in the cache, so a run that is killed or fails later need not repeat it."""
    return result_cache.remembered(
        Proof, "proofs", f"{sealed.digest(subject)} {repository.suite}", prove
    )
