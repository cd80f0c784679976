"""Applies what was measured on a line to a search, whose pins may differ from the line's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from jaxlock import measured
from jaxlock.compatibility import RUN
from jaxlock.registry.releases import Release, System
from jaxlock.requirement import Requirement


@dataclass(frozen=True)
class Measured:
    results: measured.Results
    is_alike: bool
    """Whether the pins, the Python and the platform are those of the measurement."""
    is_exact: bool
    """Whether the user asks for one release."""

    @staticmethod
    def beside(
        requirement: Requirement, pins: Mapping[str, str], system: System, target: str
    ) -> "Measured | None":
        """Return None unless this is a line's JAX, and the package was tested as an addition."""
        results = measured.unlocked(requirement.package, pins["jax"], target)
        if not results:
            return None
        setup = results.setup
        is_alike = (system.python, system.platform) == (setup.python, setup.platform)
        is_exact = requirement.specifier.startswith("==") and "*" not in requirement.specifier
        return Measured(results, is_alike and setup.agrees_with(pins), is_exact)

    def passed(self, releases: Sequence[Release]) -> Release | None:
        return next((x for x in releases if self.results.verdict(x.version) == "works"), None)

    def ruled_out(self, releases: Sequence[Release]) -> dict[str, str]:
        """Return the releases that need not be tried, each with its failure.

        Beside other pins, a conflict may be gone. So may a failure, which is then believed only
        where there is a release that passed to take in its place.
        """
        reasons, trusted = {}, self.is_alike or bool(self.passed(releases))
        for version in (release.version for release in releases):
            failure = self.results.failure(version)
            if not failure or not (self.is_alike if failure.is_conflict else trusted):
                continue
            if failure.check != RUN or not self.is_exact:  # the rest of it may serve them
                reasons[version] = f"{failure.describe()} (measured)"
        return reasons

    def left_open(self, releases: Sequence[Release]) -> list[Release]:
        """Return the releases that are still worth trying."""
        ruled_out = self.ruled_out(releases)
        rest = [release for release in releases if release.version not in ruled_out]
        if self.results.best or not ruled_out:
            return rest
        # Where none works, the measuring stopped at releases that are too old.
        return [release for release in rest if self.results.verdict(release.version) != "unknown"]

    def ran_with(self, versions: Mapping[str, str], new: Collection[str]) -> bool:
        """Whether the test ran on these very versions, of which `new` are to be added."""
        pins, brings = self.results.setup.pins, self.results.setup.brings
        is_whole = all(versions.get(n) == v for n, v in {**pins, **brings}.items())
        return self.is_alike and is_whole and all(name in brings for name in new)

    def warnings(self, version: str) -> list[str]:
        """Return what was measured against a release that imports all the same."""
        verdict, latest = self.results.verdict(version), self.results.latest or ""
        tried = {"broken": version, "newer": latest}.get(verdict)
        failure = self.results.failure(tried) if tried else None
        if not failure or (verdict == "newer" and failure.check != RUN):
            return []
        name, line = self.results.package, self.results.jax
        return [f"Measured on line {line}, {name} {tried} {failure.describe()}"]
