"""Runs one stage of the smoke tests on a release, with chosen fixes or with none."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from jaxlock import hardware, platforms
from jaxlock.any_release import ReleaseCatalog
from jaxlock.environment import Environment
from jaxlock.environment.isolation import without_network
from jaxlock.errors import JaxlockError
from jaxlock.faults import package, plugin
from jaxlock.faults.ledger import Fault, Ledger, Measured, Measurements
from jaxlock.install import pytest_set, temporary
from jaxlock.install.origin import Origin
from jaxlock.registry import sources
from jaxlock.smoke import known_faults, runner, stage
from jaxlock.smoke.result import Result

#: A program that takes longer counts as hung.
_PROGRAM_SECONDS = 60


@dataclass(frozen=True)
class Bench:
    """A temporary environment with one release's CPU lock."""

    env: Environment
    catalog: ReleaseCatalog

    @property
    def versions(self) -> dict[str, str]:
        return {name: self.env.importable()[name].version for name in ("jax", "jaxlib")}

    def use_fixes(self, fixes: Mapping[str, str], faults: Mapping[str, Fault]) -> None:
        """Install just these fixes, given by fault, in the package that users get."""
        jax = self.versions["jax"]
        measured = {name: Measured("", {jax: fix}) for name, fix in fixes.items()}
        measurements = Measurements("", {jax: self.versions["jaxlib"]}, measured)
        ledger = Ledger({name: faults[name] for name in fixes}, measurements)
        package.build(ledger).install(self.env.site_packages)

    def run(self, name: str, variables: Mapping[str, str], numerics: bool = False) -> list[Result]:
        pytest = pytest_set.cached(self.catalog.tool("pytest"), Origin(sources.public()))
        options = runner.Options(timeout=3600, numerics=numerics)
        start = runner.launch(self.env, pytest, options, "cpu", hardware.detect())
        ours = {**start.variables, "XLA_FLAGS": "", plugin.FIXES_VARIABLE: "1", **variables}
        ours.pop("PYTHONDONTWRITEBYTECODE", None)
        start = replace(start, command=(*without_network(), *start.command), variables=ours)
        return stage.run(name, start).results

    def programs(self, faults: Mapping[str, Fault]) -> dict[str, Result]:
        """Run the ledger's programs, and return the results under the same keys."""
        plan = {x: known_faults.program(faults[x], _PROGRAM_SECONDS, True) for x in faults}
        results = self.run("faults", {known_faults.VARIABLE: json.dumps({"programs": plan})})
        found = {result.test.partition("[")[2].removesuffix("]"): result for result in results}
        if missing := faults.keys() - found.keys():
            errors = "\n".join(x.message for x in results if x.outcome == "failed")
            raise JaxlockError(f"the programs of {', '.join(missing)} did not run:\n{errors}")
        return found


@contextlib.contextmanager
def opened(catalog: ReleaseCatalog, release: str) -> Iterator[Bench]:
    if not without_network():
        raise JaxlockError("old releases are only run under `unshare -n`", "Allow user namespaces.")
    record = catalog.record(release, "cpu", only=platforms.current())
    with temporary.installed(record, {}, sources.public()) as env:
        yield Bench(env, catalog)
