"""Decides which lines to try for a repository, and in which order."""

from collections.abc import Iterator, Mapping, Sequence

from jaxlock import platforms
from jaxlock.any_release import ReleaseCatalog
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.catalog import NoSuchLine, full_target
from jaxlock.errors import UsageError
from jaxlock.errors.credentials import without_logins
from jaxlock.project.rank import exact_pin
from jaxlock.project.rank.fit import Fit, Reason
from jaxlock.project.rank.ranking import Ranking
from jaxlock.project.read.survey import Survey
from jaxlock.project.requirements import Requirements
from jaxlock.project.solve import pythons
from jaxlock.project.solve.urls import Fetched
from jaxlock.project.store.state import State


class LineChoice:
    """It ranks by the repository alone, until `rank_fully` has read the dependencies too."""

    def __init__(
        self,
        catalog: ReleaseCatalog,
        requirements: Requirements,
        line: str | None,
        previous: State | None,
        earlier_line: str | None,
        may_draft: bool,
    ) -> None:
        """`line` and `previous` are as for `lock`, and `earlier_line` as in `LockOptions`."""
        self.catalog, self._choices, self._previous = catalog, requirements.choices, previous
        self.only_line = line or self._choices.line
        named = (line, earlier_line, previous.terms.line if previous else None, self._choices.line)
        self._also = [x for name in named if name and (x := self._release(name, may_draft))]
        self.ranking = Ranking(
            catalog, requirements.survey, python=self._choices.python, also=self._also
        )
        self._exact: exact_pin.ExactPin | None = None
        self._keeps_earlier_line = False
        if earlier_line and catalog.find(earlier_line) and not self.only_line:
            ranking = self.ranking
            suits = ranking.fit(earlier_line).fits and not ranking.hard_conflicts(earlier_line)
            self.only_line = earlier_line if suits else None
            # Keep the line that was chosen earlier for this pin, though the pin may have a recipe.
            self._keeps_earlier_line = ranking.pinned_line == earlier_line

    def _release(self, name: str, may_draft: bool) -> str | None:
        """Return the release of this name, if any. Another machine's draft is drafted again."""
        if not (may_draft or self.catalog.find(name)):
            return None
        try:
            return self.catalog.find_or_draft(name).version
        except NoSuchLine:
            return None

    def consider_exact_pin(self, may_draft: bool) -> None:
        """Make a candidate of the pinned release of JAX, if it lies between two lines."""
        stays = self._previous and self.stays_on(self._previous.terms.line)
        if not (self.only_line or stays or self._keeps_earlier_line):
            pin = exact_pin.between_lines(self.ranking.pin, self.catalog, self._choices, may_draft)
            self._also += [pin.release] if pin and not pin.obstacle else []
            self._exact = pin

    def rank_fully(
        self, survey: Survey, index: PackageIndex | None, fetched: Sequence[Fetched]
    ) -> None:
        python = self._choices.python
        self.ranking = Ranking(self.catalog, survey, index, fetched, python, self._also)

    def candidates(self, must_run_here: bool) -> Iterator[Fit]:
        """Yield the lines that have the chosen target and Python, best first."""
        catalog, python = self.catalog, self._choices.python
        target = full_target(self._choices.target or "cpu")
        if self.only_line:
            yield self.ranking.fit(catalog.outline(self.only_line, target).line)
            return
        possible = [
            line
            for line in catalog.lines_with(*self._also)
            if target in catalog.targets(line)
            and (not python or python in pythons.possible(catalog.outline(line)))
            and (not must_run_here or platforms.current() in catalog.outline(line).platforms)
        ]
        if not possible:
            asked = f"{target} with Python {python}" if python else target
            tip = "`jaxlock list` shows the lines and their targets."
            raise UsageError(f"no line has the target {asked}", tip)
        staying = [*filter(self.stays_on, possible)]
        yield from map(self.ranking.fit, staying)
        yield from self.ranking.candidates([line for line in possible if line not in staying])

    def stays_on(self, line: str) -> bool:
        """Return whether the project is locked on this line, and nothing new rules the line out."""
        if not (state := self._previous) or state.terms.line != line:
            return False
        if not state.targets:  # it was repaired from a record, which has no requirements to compare
            return True
        known = {without_logins(each.text) for each in state.wanted}
        against = [*self.ranking.hard_conflicts(line), *filter(None, [self.ranking.pin])]
        failing = {fault.symbol for fault in self.ranking.fit(line).here}
        return {without_logins(x.text) for x in against} <= known and failing <= {*state.tolerated}

    def reasons(self, fit: Fit, versions: Mapping[str, str], why_kept: str = "") -> list[Reason]:
        """Return why this line was taken, and the warnings about code that fails on it."""
        if not why_kept and self.stays_on(fit.line):
            why_kept = "The project is locked on this line, and nothing new rules the line out."
        ranking = self.ranking
        reasons = [Reason(why_kept), *ranking.uses(fit)] if why_kept else ranking.reasons(fit)
        return [*reasons, *ranking.warnings(fit.line, versions)]

    def notes_on_exact_pin(self, line: str, tried: Sequence[tuple[str, str]]) -> Iterator[str]:
        """Yield a note if the project pins one release of JAX and gets another."""
        if self._exact:
            yield from self._exact.why_not_taken(line, self.ranking, tried)
        elif not self._choices.line:
            yield from exact_pin.way_to_it(self.ranking.pin, line, self.catalog)
