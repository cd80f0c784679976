"""The three ways to tell a good stack from a bad one: by exit status, by output and by time."""

import abc
import contextlib
from collections.abc import Sequence

from jaxlock._util.console import short
from jaxlock.bisection import timing
from jaxlock.bisection.runs import Runner
from jaxlock.bisection.search import Verdict
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError
from jaxlock.stacks import Stack
from jaxlock.trial import comparison
from jaxlock.trial.comparison import Baseline
from jaxlock.trial.journal import Journal
from jaxlock.trial.result import Run

#: The exit status by which a command says that it cannot judge a release, as in git.
SKIP = 125


class EndsNotConfirmed(JaxlockError):
    pass


class Judge(abc.ABC):
    """`confirm_good` and then `confirm_bad` come before any `verdict`."""

    HOW: str

    def __init__(self, runner: Runner, journal: Journal) -> None:
        self.runner, self.journal = runner, journal

    @abc.abstractmethod
    def verdict(self, stack: Stack) -> Verdict: ...

    def confirm_good(self, stack: Stack, title: str) -> None:
        self.require_success(self.ran(stack), title)

    @abc.abstractmethod
    def confirm_bad(self, stack: Stack, title: str) -> Verdict: ...

    def ran(self, stack: Stack, repeat: int = 0) -> Run:
        key = f"{stack.key}-{repeat}"
        return self.journal.remembered(key, lambda: [self.runner.once(stack)])[0]

    def require_success(self, ran: Run, title: str) -> None:
        if ran.status:
            tip = "Give a --good on which it passes. Either end may be the older."
            raise EndsNotConfirmed(
                f"the command fails on the good end, {title}. {_shown(ran)}", tip
            )

    def unjudged(self, ran: Run) -> Verdict:
        """Return the verdict on a run that failed, and not in the way that is being looked for."""
        if ran.status == SKIP:
            return Verdict("skip", f"The command exits with {SKIP}.")
        return Verdict("skip", f"It fails in another way. {ran.failure}", other_failure=ran.failure)

    def notes(self) -> list[str]:
        return []

    def close(self) -> None:  # noqa: B027 - most judges hold nothing
        """Remove any environment that it holds."""


def _shown(ran: Run) -> str:
    return str(ran.failure) + "".join(f"\n  | {short(line)}" for line in ran.last_lines(6))


class ByStatus(Judge):
    HOW = "exit status"

    def confirm_bad(self, stack: Stack, title: str) -> Verdict:
        ran = self.ran(stack)
        if ran.status in (0, SKIP):
            how = f"exits with {SKIP}, which means skip," if ran.status else "passes"
            tip = (
                "--output compares what it prints, and --slower its time. If it needs a certain "
                "release of a library to fail, pin that with --with."
            )
            raise EndsNotConfirmed(f"the command {how} on the bad end, {title}", tip)
        self.failure = ran.failure
        return self.verdict(stack)

    def verdict(self, stack: Stack) -> Verdict:
        if not (ran := self.ran(stack)).status:
            return Verdict("good")
        if ran.status == SKIP or not ran.failure.is_like(self.failure):
            return self.unjudged(ran)
        return Verdict("bad", str(self.failure if ran.failure.tests else ran.failure))


class ByOutput(Judge):
    HOW = "output"

    def __init__(
        self, runner: Runner, journal: Journal, tolerance: float, ignore: Sequence[str]
    ) -> None:
        super().__init__(runner, journal)
        self.tolerance, self.ignore = tolerance, ignore

    def confirm_good(self, stack: Stack, title: str) -> None:
        def again(count: int) -> Run:
            self.require_success(ran := self.ran(stack, count), title)
            if problem := comparison.too_long(ran):
                raise EndsNotConfirmed(problem, "Print only the results.")
            return ran

        self.baseline = Baseline(again, [again(0), again(1)], self.tolerance, self.ignore)
        found = self.baseline.itself()
        if line := found.unseeded:
            message = f"two runs on the good end, {title}, differ in `{short(line, 100)}`"
            raise EndsNotConfirmed(message, "Seed it, raise --tolerance, or --ignore that line.")
        if not (found.numbers or found.words):
            message = f"the command prints nothing that can be compared on {title}"
            raise EndsNotConfirmed(message, "Print the results.")

    def confirm_bad(self, stack: Stack, title: str) -> Verdict:
        self.bad = self.ran(stack)
        if self.bad.status:
            message = f"the command fails on the bad end, {title}. {_shown(self.bad)}"
            raise EndsNotConfirmed(message, "Leave --output out, to look for that failure.")
        if (verdict := self.verdict(stack)).outcome == "good":
            message = f"the command prints the same on the bad end, {title}, as on the good one"
            raise EndsNotConfirmed(message, "Print more digits, or lower --tolerance.")
        return verdict

    def verdict(self, stack: Stack) -> Verdict:
        if (ran := self.ran(stack)).status:
            return self.unjudged(ran)
        if ran.cut:
            return Verdict("bad", "It prints far more.")
        if not (differences := self.baseline.compare(ran).differences):
            return Verdict("good")
        old, new = short(differences[0].old, 100), short(differences[0].new, 100)
        is_like_bad = self.baseline.alike(self.bad, ran)
        further = "" if is_like_bad else " The bad end prints something else again."
        return Verdict("bad", f"It prints `{new}` in place of `{old}`.{further}")

    def notes(self) -> list[str]:
        return [*filter(None, [comparison.left_out(self.baseline.itself())])]


class ByTime(Judge):
    """Each stack is timed in turns with the good end, whose environment stays installed."""

    HOW = "time"

    def __init__(self, runner: Runner, journal: Journal, factor: float) -> None:
        super().__init__(runner, journal)
        self.factor, self._held = factor, contextlib.ExitStack()
        self._reference: Environment | None = None

    def confirm_good(self, stack: Stack, title: str) -> None:
        self.good = stack
        (first,) = self.journal.remembered(stack.key, lambda: [self.start_reference()])
        self.require_success(first, title)

    def start_reference(self) -> Run:
        """Install the good end. Its first run fills the caches, and is not timed."""
        self._reference = self._held.enter_context(self.runner.installed(self.good))
        return self.runner.run(self._reference, keep_bytecode=True)

    def close(self) -> None:
        self._held.close()

    def confirm_bad(self, stack: Stack, title: str) -> Verdict:
        if (verdict := self.verdict(stack)).outcome == "bad":
            return verdict
        tips = {
            "good": "Lower --slower, or give the command more work beside its start-up.",
            "skip": "Use a quiet machine, a command that runs longer or a lower --slower.",
        }
        tip = "Leave --slower out, to look for that failure." if verdict.other_failure else None
        message = f"the bad end, {title}, is not shown to be {self.factor:g} times slower"
        raise EndsNotConfirmed(f"{message}. {verdict.reason}", tip or tips[verdict.outcome])

    def verdict(self, stack: Stack) -> Verdict:
        if stack.key == self.good.key:
            return Verdict("good")
        runs = self.journal.remembered(f"{stack.key}-timed", lambda: self.timed(stack))
        if _failed(runs[-1]):
            return self.unjudged(runs[-1])
        ratio = timing.ratio(_pairs(runs))
        if (slower := ratio.reaches(self.factor)) is None:
            return Verdict("skip", f"The noise is too large to tell: it takes {ratio}.")
        at_least = "at least " if any(each.timed_out for each in runs) else ""
        return Verdict("bad" if slower else "good", f"It takes {at_least}{ratio}.")

    def timed(self, stack: Stack) -> list[Run]:
        """Return runs of the good end and of this stack in turns, or else just one that failed."""
        if not self._reference:
            self.start_reference()
        runs: list[Run] = []
        with self.runner.installed(stack) as env:
            if _failed(first := self.runner.run(env, keep_bytecode=True)):
                return [first]
            for count in range(1, timing.MOST_PAIRS + 1):
                assert self._reference
                order = 1 if count % 2 else -1  # so that a drift in the load favours neither
                both = [self._reference, env][::order]
                timed = [self.runner.run(each, keep_bytecode=True) for each in both]
                reference, ran = timed[::order]
                self.require_success(reference, "in a repeat")
                if _failed(ran):
                    return [ran]
                runs += reference, ran
                enough = count >= timing.FEWEST_PAIRS
                if enough and timing.ratio(_pairs(runs)).reaches(self.factor) is not None:
                    break
        return runs


def _failed(ran: Run) -> bool:
    """Return whether a run failed. One that timed out did not: it shows that it is slow."""
    return bool(ran.status) and not ran.timed_out


def _pairs(runs: Sequence[Run]) -> list[tuple[float, float]]:
    times = [each.microseconds for each in runs]
    return [*zip(times[::2], times[1::2], strict=True)]
