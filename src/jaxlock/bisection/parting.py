"""For a search by output: where the program's values part between two stacks."""

from jaxlock._util.console import say
from jaxlock.bisection.judges import ByOutput
from jaxlock.compare import releases
from jaxlock.compare.passes import CompareOptions
from jaxlock.compare.report import CompareReport
from jaxlock.stacks import Stack


class Parting:
    """Compares each pair of stacks once. A comparison that fails never stops the search."""

    def __init__(self, judge: ByOutput) -> None:
        self._runner, self._journal = judge.runner, judge.journal
        self._options = CompareOptions(judge.tolerance, ignore=judge.ignore)
        self._found: dict[tuple[str, str], tuple[CompareReport | None, list[str]]] = {}

    def between(self, good: Stack, bad: Stack) -> tuple[CompareReport | None, list[str]]:
        """Return the comparison, or else one line on why there is none."""
        if (key := (good.key, bad.key)) not in self._found:
            say("Looking for the line at which the values part")
            self._found[key] = releases.attempted(
                lambda: self._runner.compared(good, bad, self._options)
            )
        return self._found[key]

    def suspects(self, good: Stack, bad: Stack) -> tuple[str, ...]:
        """Return the packages in which the values part, in the order in which they do.

        They decide the next steps of the search, so the journal keeps them.
        """

        def find() -> list[str]:
            report, _ = self.between(good, bad)
            differences = report.differences if report else []
            return [*dict.fromkeys(each.package for each in differences if each.package)]

        return self._journal.suspects(f"{good.key}-{bad.key}-compared", find)
