"""The three ways to tell a good stack from a bad one: by exit status, by output and by time."""

import abc
import contextlib
import itertools
from collections.abc import Sequence

from jaxlock import printed_numbers
from jaxlock._util.console import short
from jaxlock.bisection import timing
from jaxlock.bisection.failures import failures_of
from jaxlock.bisection.runs import MOST_KEPT, Journal, Ran, Runner
from jaxlock.bisection.search import Verdict
from jaxlock.bisection.stacks import Stack
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError
from jaxlock.printed_numbers import Printed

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
        self.require_success(stack, self.ran(stack), title)

    @abc.abstractmethod
    def confirm_bad(self, stack: Stack, title: str) -> Verdict: ...

    def ran(self, stack: Stack, again: bool = False) -> Ran:
        key = f"{stack.key}-again" if again else stack.key
        return self.journal.remembered(key, lambda: [self.runner.once(stack)])[0]

    def require_success(self, stack: Stack, ran: Ran, title: str) -> None:
        if ran.status:
            tip = "Give a --good on which it passes. Either end may be the older."
            raise EndsNotConfirmed(
                f"the command fails on the good end, {title}. {_shown(stack, ran)}", tip
            )

    def unjudged(self, stack: Stack, ran: Ran) -> Verdict:
        """Return the verdict on a run that failed, and not in the way that is being looked for."""
        if ran.status == SKIP:
            return Verdict("skip", f"The command exits with {SKIP}.")
        failure = failures_of(ran, stack.jax)[0]
        return Verdict("skip", f"It fails in another way. {failure}", other_failure=failure)

    def close(self) -> None:  # noqa: B027 - most judges hold nothing
        """Remove any environment that it holds."""


def _shown(stack: Stack, ran: Ran) -> str:
    last = (ran.stderr.strip() or ran.stdout.strip()).splitlines()[-6:]
    rows = (f"\n  | {short(line)}" for line in last if not line.startswith("Traceback"))
    return f"{failures_of(ran, stack.jax)[0]}{''.join(rows)}"


class ByStatus(Judge):
    HOW = "exit status"

    def confirm_bad(self, stack: Stack, title: str) -> Verdict:
        ran = self.ran(stack)
        if ran.status in (0, SKIP):
            how = f"exits with {SKIP}, which means skip," if ran.status else "passes"
            tip = (
                "--output compares what it prints, and --slower its time. If it needs a certain "
                "release of a library to fail, hold that with --with."
            )
            raise EndsNotConfirmed(f"the command {how} on the bad end, {title}", tip)
        self.failure = failures_of(ran, stack.jax)[0]
        return self.verdict(stack)

    def verdict(self, stack: Stack) -> Verdict:
        if not (ran := self.ran(stack)).status:
            return Verdict("good")
        failures = failures_of(ran, stack.jax) if ran.status != SKIP else []
        same = next((each for each in failures if each.is_like(self.failure)), None)
        return Verdict("bad", str(same)) if same else self.unjudged(stack, ran)


class ByOutput(Judge):
    HOW = "output"

    def __init__(self, runner: Runner, journal: Journal, tolerance: float) -> None:
        super().__init__(runner, journal)
        self.tolerance = tolerance

    def confirm_good(self, stack: Stack, title: str) -> None:
        super().confirm_good(stack, title)
        self.good = self.ran(stack)
        if self.good.cut:
            message = f"the command prints over {MOST_KEPT // 2**20} MB, too much to compare"
            raise EndsNotConfirmed(message, "Print only the results.")
        if not printed_numbers.words_among(self.printed(self.good)):
            raise EndsNotConfirmed(f"the command prints nothing on {title}", "Print the results.")
        self.require_success(stack, again := self.ran(stack, again=True), title)
        if difference := self.difference(self.good, again):
            tip = "Seed it, print less, or raise --tolerance."
            raise EndsNotConfirmed(f"two runs on the good end, {title}, differ. {difference}", tip)

    def confirm_bad(self, stack: Stack, title: str) -> Verdict:
        self.bad = self.ran(stack)
        if self.bad.status:
            message = f"the command fails on the bad end, {title}. {_shown(stack, self.bad)}"
            raise EndsNotConfirmed(message, "Leave --output out, to look for that failure.")
        if (verdict := self.verdict(stack)).outcome == "good":
            message = f"the command prints the same on the bad end, {title}, as on the good one"
            raise EndsNotConfirmed(message, "Print more digits, or lower --tolerance.")
        return verdict

    def verdict(self, stack: Stack) -> Verdict:
        if (ran := self.ran(stack)).status:
            return self.unjudged(stack, ran)
        if not (difference := self.difference(self.good, ran)):
            return Verdict("good")
        further = (
            " The bad end prints something else again." if self.difference(self.bad, ran) else ""
        )
        return Verdict("bad", difference + further)

    def printed(self, ran: Ran) -> str:
        """Return standard output, or standard error if the good end printed nothing there."""
        return ran.stdout if self.good.stdout.strip() else ran.stderr

    def difference(self, old: Ran, new: Ran) -> str | None:
        before, after, nothing = self.printed(old), self.printed(new), Printed("", "(nothing)")
        words = itertools.zip_longest(
            *map(printed_numbers.words_among, (before, after)), fillvalue=nothing
        )
        numbers = printed_numbers.among(before), printed_numbers.among(after)
        differing = itertools.chain(
            (pair for pair in words if pair[0].text != pair[1].text),
            printed_numbers.differences(*numbers, self.tolerance),
        )
        for one, other in differing:
            return f"It prints `{short(other.line, 100)}` in place of `{short(one.line, 100)}`."
        return None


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
        self.require_success(stack, first, title)

    def start_reference(self) -> Ran:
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
            return self.unjudged(stack, runs[-1])
        ratio = timing.ratio(_pairs(runs))
        if (slower := ratio.reaches(self.factor)) is None:
            return Verdict("skip", f"The noise is too large to tell: it takes {ratio}.")
        at_least = "at least " if any(each.timed_out for each in runs) else ""
        return Verdict("bad" if slower else "good", f"It takes {at_least}{ratio}.")

    def timed(self, stack: Stack) -> list[Ran]:
        """Return runs of the good end and of this stack in turns, or else just one that failed."""
        if not self._reference:
            self.start_reference()
        runs: list[Ran] = []
        with self.runner.installed(stack) as env:
            if _failed(first := self.runner.run(env, keep_bytecode=True)):
                return [first]
            for count in range(1, timing.MOST_PAIRS + 1):
                assert self._reference
                order = 1 if count % 2 else -1  # so that a drift in the load favours neither
                both = [self._reference, env][::order]
                reference, ran = [self.runner.run(each, keep_bytecode=True) for each in both][
                    ::order
                ]
                self.require_success(self.good, reference, "in a repeat")
                if _failed(ran):
                    return [ran]
                runs += reference, ran
                enough = count >= timing.FEWEST_PAIRS
                if enough and timing.ratio(_pairs(runs)).reaches(self.factor) is not None:
                    break
        return runs


def _failed(ran: Ran) -> bool:
    """A run that is stopped for its time still shows that it is slow."""
    return bool(ran.status) and not ran.timed_out


def _pairs(runs: Sequence[Ran]) -> list[tuple[float, float]]:
    times = [each.microseconds for each in runs]
    return [*zip(times[::2], times[1::2], strict=True)]
