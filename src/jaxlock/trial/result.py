"""The result of a trial, and how it failed."""

import difflib
import re
import signal
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from jaxlock.diagnosis.finding import Finding
from jaxlock.smoke.result import portable_line

if TYPE_CHECKING:
    from jaxlock.diagnosis.explain.frames import Frame

#: Stands in the output for the folder of the environment, which differs at each trial.
ENVIRONMENT = "/environment"
#: Of each stream, only so many bytes at the end are kept.
MOST_KEPT = 2**22

_FAILED_TEST = re.compile(r"^(?:FAILED|ERROR) (\S+\.py\S*)", re.M)
_QUOTED = re.compile(r"""['"`]([A-Za-z_][\w.]*)['"`]""")
#: What a launcher adds after the program's own last words.
_LAUNCHER = re.compile(r"(?:srun|slurmstepd|mpirun|mpiexec|make(?:\[\d+\])?): |-{20,}$")
#: The share of their words that two messages of one error have in common, at least.
_REWORDED = 0.6


@dataclass(frozen=True)
class Failure:
    kind: str
    """The class of the exception, or else how the command ended."""
    message: str = ""
    place: str = ""
    """The last line of the user's own code that ran."""
    raised: str = ""
    """The exception as the command printed it, if there was one."""
    errors: tuple[Finding, ...] = ()
    """What `explain` finds."""
    tests: tuple[str, ...] = ()
    """Those that pytest lists as failed."""
    frames: tuple["Frame", ...] = ()
    """The traceback, outermost first."""
    details: str = ""
    """The lines that follow the exception's first."""

    def __str__(self) -> str:
        if self.tests:
            return f"{self.tests[0]} fails" + (f" with {self.kind}" if self.raised else "")
        return f"{self.kind}: {self.message}" if self.message else self.kind

    def is_like(self, other: "Failure") -> bool:
        """Return whether both are the same failure, though releases word errors differently."""
        if self.tests or other.tests:  # pytest cuts its summary short, so only the test counts
            return bool(other.tests) and other.tests[0] in self.tests
        blamed = [{x.symbol for x in each.errors if x.symbol} for each in (self, other)]
        if all(blamed):
            return bool(blamed[0] & blamed[1])
        if self.place != other.place:
            return False
        ours, theirs = (re.findall(r"[a-z_]+", each.message.lower()) for each in (self, other))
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


@dataclass(frozen=True)
class Run:
    """One trial. The paths in its output are the user's own, and `ENVIRONMENT`."""

    jax: str
    status: int
    stdout: str = ""
    stderr: str = ""
    microseconds: int = 0
    timed_out: bool = False
    cut: bool = False
    """Whether the start of a stream was dropped."""
    library_lines: tuple[str, ...] = ()
    """The lines of the output that are warnings and logs of installed libraries."""
    inputs: dict[str, str] = field(default_factory=dict)
    """The state of each file of the user's that the command is known to have read."""

    @property
    def output(self) -> str:
        return "\n".join(filter(None, (self.stdout.rstrip("\n"), self.stderr)))

    def last_lines(self, count: int) -> list[str]:
        text = re.sub(r"(?m)^-{20}\nFor simplicity, JAX has removed .*", "", self.output)
        return [x for x in text.strip().splitlines()[-count:] if "Traceback (most" not in x]

    @cached_property
    def failure(self) -> Failure:
        """What ended a run whose status is not 0."""
        from jaxlock.diagnosis import explain  # slow to import, and only a failure needs it

        if self.timed_out:
            return Failure("It did not finish in time")
        raised, findings = explain.read_failure(self.output, self.jax)
        errors = tuple(each for each in findings if each.severity == "error")
        tests = tuple(_FAILED_TEST.findall(self.stdout))
        if self.status < 0:
            names = {each.value: each.name for each in signal.Signals}
            return Failure(f"It was ended by {names.get(-self.status, 'a signal')}", errors=errors)
        if not raised:
            last = portable_line(self._last_words())
            return Failure(f"Exit status {self.status}", last, errors=errors, tests=tests)
        # After the first frame, a name in angle brackets is Python's own or generated code.
        own = [
            f"{frame.path}:{frame.line}"
            for depth, frame in enumerate(raised.frames)
            if not (frame.standard or frame.path.startswith(ENVIRONMENT))
            if not (depth and frame.path.startswith("<"))
        ]
        place = own[-1] if own else ENVIRONMENT * bool(raised.frames)
        message, details = portable_line(raised.message), "\n".join(raised.lines[1:])
        return Failure(
            raised.kind, message, place, str(raised), errors, tests, raised.frames, details
        )

    def _last_words(self) -> str:
        ignored = {*self.library_lines}
        for stream in (self.stderr, self.stdout):
            for line in reversed(stream.splitlines()):
                if line.strip() and line not in ignored and not _LAUNCHER.match(line):
                    return line
        return ""
