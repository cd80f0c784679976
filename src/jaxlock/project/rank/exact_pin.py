"""Whether a project's exact pin on JAX can be taken as it is, between two lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxlock import api, platforms
from jaxlock.any_release import ReleaseCatalog
from jaxlock.catalog import NoSuchLine, full_target, is_release
from jaxlock.errors import JaxlockError
from jaxlock.project.rank.fit import SHOWN
from jaxlock.project.rank.ranking import Ranking
from jaxlock.project.settle import Choices
from jaxlock.project.solve import pythons
from jaxlock.requirement import Requirement


@dataclass(frozen=True)
class ExactPin:
    pin: Requirement
    release: str
    obstacle: str | None = None
    """Why it cannot be installed, as a sentence."""

    def why_not_taken(
        self, line: str, ranking: Ranking, tried: Sequence[tuple[str, str]]
    ) -> Iterator[str]:
        """Yield a note if the project gets another line. `tried` is what became of each."""
        if line == self.release:
            return
        failures = [f"On that release, {what}." for at, what in tried if at == self.release]
        against = [] if self.obstacle else ranking.against(self.release, line)[:SHOWN]
        why = self.obstacle or " ".join(failures or [reason.message for reason in against])
        opening = f"{self.pin.place} pins jax {self.release}, which is not used."
        yield f"{opening} {why or f'Line {line} suits the code better.'}"


def way_to_it(pin: Requirement | None, line: str, catalog: ReleaseCatalog) -> Iterator[str]:
    """Yield a note for a project that stays on a line, though its exact pin has a recipe."""
    release = release_in(pin) or line
    if release != line and (found := catalog.find(release)) and found.recipe:
        yield f"The project stays on line {line}. `jaxlock init --line {release}` locks its pin."


def release_in(pin: Requirement | None) -> str | None:
    """Return the one release of JAX that a requirement on jax or jaxlib names."""
    parts = SpecifierSet(pin.specifier) if pin else ()
    exact = (x.version for x in parts if x.operator == "==" and "*" not in x.version)
    if not pin or not (version := next(map(Version, exact), None)) or version.is_prerelease:
        return None
    release = ".".join(map(str, (*version.release, 0, 0)[: max(3, len(version.release))]))
    # jaxlib had numbers of its own before 0.3.
    is_of_jax = pin.name == "jax" or version >= Version("0.3")
    return release if is_of_jax and is_release(release) else None


def between_lines(
    pin: Requirement | None, catalog: ReleaseCatalog, choices: Choices, may_draft: bool
) -> ExactPin | None:
    """Return None unless the pin names one release, and that is not a line."""
    release = release_in(pin)
    if not pin or not release or release in catalog.lines():
        return None
    return ExactPin(pin, release, _obstacle(release, catalog, choices, may_draft))


def _obstacle(
    release: str, catalog: ReleaseCatalog, choices: Choices, may_draft: bool
) -> str | None:
    if reason := catalog.shelf.unavailable().get(release):
        return reason
    if not catalog.find(release):
        if Version(release) <= Version(api.load().releases[-1].version):
            return "jaxlock has no tested versions for it."
        if not may_draft:
            return f"It is newer than this jaxlock. `jaxlock init --line {release}` tries it."
        try:
            catalog.find_or_draft(release)
        except NoSuchLine:
            return "The index has no such release."
        except JaxlockError as error:
            return f"It is newer than this jaxlock, and cannot be locked: {error}."
    outline, target = catalog.outline(release), full_target(choices.target or "cpu")
    if target not in catalog.targets(release):
        return f"It has no target {target}."
    if choices.python and choices.python not in pythons.possible(outline):
        return f"It does not support Python {choices.python}."
    if (here := platforms.current()) not in outline.platforms:
        return f"It has no lock for {here}."
    return None
