"""`jaxlock compare`: installs the releases with the user's dependencies, and compares on them."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from jaxlock import hardware
from jaxlock._util.console import say, short
from jaxlock.any_release import ReleaseCatalog
from jaxlock.compare import passes
from jaxlock.compare.passes import CompareOptions
from jaxlock.compare.report import CompareReport
from jaxlock.compare.runs import Side
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.project.store import folder
from jaxlock.registry.sources import Sources
from jaxlock.stacks import Stack, Stacks, dependencies, required
from jaxlock.trial.runner import Command, Trials


@dataclass(frozen=True)
class Releases:
    """Compares one command. The fixes of known faults stay as the user has them."""

    command: Command
    options: CompareOptions
    sources: Sources
    target: str = "cpu"
    more: Sequence[str] = ()
    """Requirements that must hold beside every release."""
    sets: Sequence[str] = ()

    def compare(self, old: str | None, new: str | None) -> CompareReport:
        """Compare two releases, which by default are the project's line and the current one."""
        if not (old := old or self._projects_line()):
            tip = "Give the release that you come from, as in --from 0.4.38."
            raise UsageError("--from is needed, since there is no project here", tip)
        versions = [self._version(old), self._version(new or "current")]
        if versions[0] == versions[1]:
            tip = "Name another with --from or --to. --compiled compares within one release."
            raise UsageError(f"both sides are jax {versions[0]}", tip)
        return self._on(versions, passes.compare_sides)

    def compare_compiled(self, names: Sequence[str]) -> CompareReport:
        """Compare compiled with eager results, on the one release that all the names stand for."""
        versions = [*dict.fromkeys(map(self._version, names))]
        if len(versions) > 1:
            message = f"--compiled runs on one release, and not on {' and '.join(versions)}"
            raise UsageError(message, "Name one with --line, or drop --compiled.")
        versions = versions or [self._version(self._projects_line() or "current")]
        return self._on(versions, passes.compare_compiled)

    @functools.cached_property
    def _catalog(self) -> ReleaseCatalog:
        return ReleaseCatalog.using(self.sources)

    def _version(self, name: str) -> str:
        return self._catalog.find_or_draft(name.removeprefix("v")).version

    def _projects_line(self) -> str | None:
        root = self.command.root
        return folder.open_project(root).state.terms.line if folder.is_ours(root) else None

    def _on(self, versions: Sequence[str], compare: Callable[..., CompareReport]) -> CompareReport:
        wanted = dependencies.read(self.command, self.more, self.sets, self.sources)
        stacks, machine = Stacks(self._catalog, self.target, wanted), hardware.detect()
        chosen = [required(f"jax {x}", functools.partial(stacks.at_an_end, x)) for x in versions]
        with contextlib.ExitStack() as held:

            def side(stack: Stack) -> Side:
                say(f"Installing jax {stack.jax}, target {self.target}")
                installed = stack.installed(self.sources, machine)
                env = required(f"jax {stack.jax}", lambda: held.enter_context(installed))
                return Side(env, wanted.variables)

            report = compare(Trials(self.command), *map(side, chosen), self.options)
        notes = [] if all(each.is_projects_lock for each in chosen) else wanted.notes()
        for stack in chosen:
            notes += (f"On jax {stack.jax}, {note}" for note in stack.notes)
            if self._catalog.release(stack.jax).kind == "draft":
                notes += self._catalog.caveats(stack.jax)
        return replace(report, notes=[*report.notes, *notes])


def attempted(compare: Callable[[], CompareReport]) -> tuple[CompareReport | None, list[str]]:
    """Return a comparison, or else one line on why there is none.

    This is for a command that has its verdict already, which not even a bug in here may lose.
    """
    try:
        return compare(), []
    except Exception as error:
        why = str(error) if isinstance(error, JaxlockError | OSError) else repr(error)
        first_line = short(why.strip().partition("\n")[0], 200).rstrip(".:")
        return None, [f"The line at which the values part was not found: {first_line}."]
