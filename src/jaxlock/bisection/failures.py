"""Tells whether two runs failed in the same way, though releases word one fault differently."""

import difflib
import re
import signal
from dataclasses import dataclass

from jaxlock import printed_numbers
from jaxlock.bisection.runs import ENVIRONMENT, Ran
from jaxlock.diagnosis.explain import explain
from jaxlock.smoke.report import portable_line

_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):\n((?:[ \t].*\n|\n)*)(\S.*)", re.M)
_FRAME = re.compile(r'^ +File "(.*)", line (\d+)', re.M)
_PYTEST = re.compile(r"^(?:FAILED|ERROR) (\S+\.py\S*)(?: - (.*))?", re.M)
_QUOTED = re.compile(r"""['"`]([A-Za-z_][\w.]*)['"`]""")
#: The share of their words that two messages of one error have in common, at least.
_REWORDED = 0.6


@dataclass(frozen=True)
class Failure:
    kind: str
    """The class of the exception, or else how the command ended."""
    message: str = ""
    place: str = ""
    """The last line of the user's own code that ran, or the name of a test."""
    symbols: frozenset[str] = frozenset()
    """The names that `explain` blames."""

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}" if self.message else self.kind

    def is_like(self, other: "Failure") -> bool:
        if self.symbols and other.symbols:
            return bool(self.symbols & other.symbols)
        if self.place != other.place:
            return False
        ours, theirs = (_words(each.message) for each in (self, other))
        if self.kind != other.kind:  # JAX has renamed some of its exceptions
            return bool(self.place and ours) and ours == theirs
        names = [{*_QUOTED.findall(each.message)} for each in (self, other)]
        if all(names) and not (names[0] <= names[1] or names[1] <= names[0]):
            return False
        # With no traceback the message is the program's own, which no release rewords.
        least = _REWORDED if self.place else 1
        shorter = min(ours, theirs, key=len)
        extended = bool(self.place and shorter) and ours[: len(shorter)] == theirs[: len(shorter)]
        return extended or difflib.SequenceMatcher(None, ours, theirs).ratio() >= least


def _words(message: str) -> list[str]:
    return re.findall(r"[a-z_]+", message.lower())


def failures_of(ran: Ran, jax: str) -> list[Failure]:
    """Return what ended a run that failed: one thing, or each test that pytest lists."""
    if ran.timed_out:
        return [Failure("It did not finish in time")]
    if ran.status < 0:
        names = {each.value: each.name for each in signal.Signals}
        return [Failure(f"It was ended by {names.get(-ran.status, 'a signal')}")]
    if tests := _PYTEST.findall(ran.stdout):
        return [_of_a_test(test, text) for test, text in tests]
    # A shell may have sent standard error to standard output.
    if tracebacks := _TRACEBACK.findall(ran.stderr) or _TRACEBACK.findall(ran.stdout):
        frames, last = tracebacks[-1]
        # After the first frame, a name in angle brackets is Python's own or generated code.
        own = [
            f"{file}:{line}"
            for depth, (file, line) in enumerate(_FRAME.findall(frames))
            if not file.startswith((ENVIRONMENT, "<" if depth else "<frozen"))
        ]
        kind, _, message = last.partition(":")
        blamed = explain(f"Traceback (most recent call last):\n{frames}{last}\n", jax)
        symbols = frozenset(x.symbol for x in blamed if x.symbol and x.severity == "error")
        place = own[-1] if own else ENVIRONMENT
        return [Failure(kind.rpartition(".")[2], portable_line(message), place, symbols)]
    lines = printed_numbers.lines_of(ran.stderr) or printed_numbers.lines_of(ran.stdout)
    return [Failure(f"Exit status {ran.status}", portable_line(lines[-1]) if lines else "")]


def _of_a_test(test: str, text: str) -> Failure:
    """pytest cuts its summary short and may drop the error, so little but the test is compared."""
    kind = re.match(r"(?:[\w.]*\.)?(\w+):", text)
    return Failure(f"{test} fails" + (f" with {kind[1]}" if kind else ""), place=test)
