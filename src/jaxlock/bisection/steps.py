"""One search, from confirming its ends to naming the package at fault."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from jaxlock._util.console import printable, say
from jaxlock.any_release import ReleaseCatalog
from jaxlock.bisection import ends, judges, reading, search
from jaxlock.bisection.causes import Cause, Separation
from jaxlock.bisection.mixes import Mixer
from jaxlock.bisection.parting import Parting
from jaxlock.bisection.report import Between, BisectReport, Mix, Step, Tried
from jaxlock.bisection.runs import Runner
from jaxlock.bisection.search import Verdict
from jaxlock.registry.sources import Sources
from jaxlock.stacks import Stack, Stacks, Uninstallable, dependencies, required
from jaxlock.trial.journal import Journal
from jaxlock.trial.runner import Command


@dataclass(frozen=True)
class BisectOptions:
    good: str
    bad: str
    package: str = "jax"
    line: str | None = None
    """The JAX that stays fixed while another package is searched."""
    target: str = "cpu"
    tolerance: float | None = None
    """If it is given, the output decides."""
    ignore: Sequence[str] = ()
    """Patterns of the lines of output that are not compared."""
    slower: float | None = None
    more: Sequence[str] = ()
    """Requirements that every step must meet."""
    sets: Sequence[str] = ()
    restart: bool = False


def bisect(command: Command, options: BisectOptions, sources: Sources) -> BisectReport:
    wanted = dependencies.read(command, options.more, options.sets, sources)
    journal = Journal(command, replace(options, restart=False))
    runner = Runner(command, wanted.variables, sources)
    judge: judges.Judge = judges.ByStatus(runner, journal)
    if options.tolerance is not None:
        judge = judges.ByOutput(runner, journal, options.tolerance, options.ignore)
    elif options.slower:
        judge = judges.ByTime(runner, journal, options.slower)
    with journal.opened(options.restart), contextlib.closing(runner), contextlib.closing(judge):
        try:
            return _Search(options, wanted, judge, ReleaseCatalog.using(sources)).run()
        except judges.EndsNotConfirmed:
            journal.discard()  # the user will change something, perhaps outside the repository
            raise


class _Search:
    def __init__(
        self,
        options: BisectOptions,
        wanted: dependencies.Dependencies,
        judge: judges.Judge,
        catalog: ReleaseCatalog,
    ) -> None:
        self.options, self.wanted, self.judge, self.catalog = options, wanted, judge, catalog
        self.stacks, self.report = Stacks(catalog, options.target, wanted), BisectReport()
        self.mixer = Mixer(self.stacks.index, wanted)
        self.parting = Parting(judge) if isinstance(judge, judges.ByOutput) else None

    def run(self) -> BisectReport:
        package = self.options.package
        good, bad = self.search_jax() if package == "jax" else self.search_library(package)
        nearest = good, bad
        cause = self.separate(good, bad, self.parting.suspects(good, bad) if self.parting else ())
        good, bad = cause.good, cause.bad
        report, last, command = self.report, self.report.steps[-1], self.judge.runner.command
        report.package = last.package
        report.last_good, report.first_bad = last.last_good, last.first_bad
        report.change = self.judge.verdict(bad).reason
        if self.parting:  # the first comparison still stands, unless another package was searched
            pair = (good, bad) if report.steps[1:] else nearest
            report.compare, why_not = self.parting.between(*pair)
            report.notes += why_not
        self.explain(good, bad)
        kinds = {x.jax: self.catalog.release(x.jax).kind for x in (good, bad)}
        if self.options.target != "cpu" and {*kinds.values()} != {"line"}:
            report.notes.append(
                f"Releases between lines were tested only on the CPU, not on {self.options.target}."
            )
        for jax in (jax for jax, kind in kinds.items() if kind == "draft"):
            report.notes += self.catalog.caveats(jax)
        report.notes += self.judge.notes()
        report.upstream = reading.upstream(report, cause, command, self.judge.HOW)
        return report

    def explain(self, good: Stack, bad: Stack) -> None:
        """Add what is known of the change to the report."""
        report, of_speed = self.report, bool(self.options.slower)
        first = report.compare.first if report.compare else None
        if isinstance(self.judge, judges.ByStatus):
            report.explanation = reading.explanation(self.judge.ran(bad).failure)
        if first and first.package:
            report.explanation = [*first.known]
        elif not report.explanation:
            command = self.judge.runner.command
            report.explanation = reading.known_changes(report.package, good, bad, command, of_speed)
        if first and first.kind in ("random_draws", "initial_weights") and first.package != "jax":
            return  # a library derives other keys, which no fault of JAX's makes it do
        known = reading.known_faults(good, bad, of_speed)
        report.known_faults = [*known]
        report.explanation += known.values()

    def search_jax(self) -> tuple[Stack, Stack]:
        options = self.options
        versions = ends.jax_releases(options.good, options.bad, self.catalog, self.stacks.index)
        self.report.notes += self.wanted.notes()
        good, bad = self.confirmed("jax", versions, self.stacks.at_an_end)
        return self.narrow("jax", versions, good, bad, self.stacks.for_release)

    def search_library(self, package: str) -> tuple[Stack, Stack]:
        options, project = self.options, self.wanted.project
        jax = self.catalog.find_or_draft(
            options.line or (project.state.terms.line if project else "current")
        ).version
        base = required(f"jax {jax}", lambda: self.stacks.at_an_end(jax))
        versions = ends.library_releases(
            package, options.good, options.bad, base.system, self.stacks.index
        )
        say(f"jax {jax} stays fixed")
        make = functools.partial(self.with_release, base, package)
        return self.narrow(package, versions, *self.confirmed(package, versions, make), make)

    def with_release(self, base: Stack, package: str, version: str) -> Stack:
        return self.mixer.mixed(base, base, {package: version})

    def confirmed(
        self, package: str, versions: Sequence[str], make: Callable[[str], Stack]
    ) -> tuple[Stack, Stack]:
        titles = [f"{package} {version}" for version in (versions[0], versions[-1])]
        good = required(titles[0], lambda: make(versions[0]))
        bad = required(titles[1], lambda: make(versions[-1]))
        say(f"Confirming --good and --bad, which span {len(versions)} releases")
        required(titles[0], lambda: self.judge.confirm_good(good, titles[0]))
        _show(titles[0], Verdict("good"), good)
        _show(titles[1], required(titles[1], lambda: self.judge.confirm_bad(bad, titles[1])), bad)
        return good, bad

    def narrow(
        self,
        package: str,
        versions: Sequence[str],
        good: Stack,
        bad: Stack,
        make: Callable[[str], Stack],
    ) -> tuple[Stack, Stack]:
        """Search a package's releases, from one known to be good to one known to be bad."""
        last = len(versions) - 1
        stacks, verdicts = {0: good, last: bad}, {0: Verdict("good"), last: self.judge.verdict(bad)}

        def judge(position: int) -> Verdict:
            version = versions[position]
            stack, verdicts[position] = self.trial(f"{package} {version}", lambda: make(version))
            stacks.update({position: stack} if stack else {})
            return verdicts[position]

        low, high = search.narrow(len(versions), judge)
        tried = (Tried(versions[x], v.outcome, package, v.reason) for x, v in verdicts.items())
        self.report.tried += tried
        untried = Verdict("skip", "It lies between two releases that fail in another way.")
        between = [
            Between(versions[x], verdicts.get(x, untried).reason) for x in range(low + 1, high)
        ]
        if package == "jax":
            gone = ends.unavailable_between(versions[low], versions[high], self.catalog)
            between += (Between(version, reason) for version, reason in gone.items())
        self.report.steps.append(Step(package, versions[low], versions[high], (*between,)))
        return stacks[low], stacks[high]

    def separate(self, good: Stack, bad: Stack, suspects: Sequence[str]) -> Cause:
        """Search one package after another, until one is shown to cause the change itself."""
        report = self.report
        while True:
            subject = report.steps[-1].package
            say(f"Testing {subject} apart from the packages that changed with it")
            cause = Separation(self.mixer, self.mix_trial, subject, suspects).cause(good, bad)
            suspects = ()
            report.cause.append(cause.evidence)
            package, good, bad = cause.package, cause.good, cause.bad
            if not package or package in (step.package for step in report.steps):
                report.separated = package == subject
                if cause.suspect and cause.suspect != subject:
                    report.steps.append(self.unproved(cause.suspect, good, bad))
                return cause
            first, last = good.versions[package], bad.versions[package]
            if package == "python":
                report.steps.append(Step(package, first, last))
                report.separated = True
                return cause
            versions = ends.library_releases(package, first, last, good.system, self.stacks.index)
            make = functools.partial(self.with_release, good, package)
            good, bad = self.narrow(package, versions, good, bad, make)

    def unproved(self, package: str, good: Stack, bad: Stack) -> Step:
        """Return the step for a library whose two nearest releases ran only in different stacks."""
        first, last = good.versions[package], bad.versions[package]
        versions = ends.library_releases(package, first, last, good.system, self.stacks.index)
        reason = "It could not be tried apart from the other packages."
        return Step(package, first, last, tuple(Between(x, reason) for x in versions[1:-1]))

    def trial(self, title: str, make: Callable[[], Stack]) -> tuple[Stack | None, Verdict]:
        try:
            stack = make()
            verdict = self.judge.verdict(stack)
        except Uninstallable as error:
            _show(title, verdict := Verdict("skip", f"It cannot be installed: {error}.", ran=False))
            return None, verdict
        _show(title, verdict, stack)
        return stack, verdict

    def mix_trial(self, title: str, make: Callable[[], Stack]) -> tuple[Stack | None, Verdict]:
        stack, verdict = self.trial(title, make)
        self.report.mixes.append(Mix(title, verdict.outcome, verdict.reason))
        return stack, verdict


def _show(title: str, verdict: Verdict, stack: Stack | None = None) -> None:
    say(printable(f"  {title}: {verdict.outcome}. {verdict.reason}".rstrip()))
    for note in stack.notes if stack else ():
        say(printable(f"    {note}"))
