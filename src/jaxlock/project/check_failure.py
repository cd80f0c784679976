"""Reads a failed --check for a missing module, and for the lines or Pythons that may pass."""

import re
from collections.abc import Collection, Iterator, Sequence

from jaxlock._util.console import printable, short
from jaxlock.diagnosis import known_failures
from jaxlock.diagnosis.advice import releases_for
from jaxlock.errors import JaxlockError
from jaxlock.trial.result import Run

#: Once this many lines have failed in the same way, the cause is taken not to be versions.
PATIENCE = 3
_OUTSIDE = re.compile(
    r"(FileNotFound|NotADirectory|Permission|Connection\w*|URL|HTTP|Timeout|OS|Memory|Usage)Error"
    r"|^(Exception|NameError|SyntaxError|KeyboardInterrupt|bdb\.BdbQuit)|No module named '?\w+'?$"
    r"|^ImportError: cannot import name (?!.*(site-packages|lib.python))"
)


class Rejected(Exception):
    """A line does not work for the project.

    `run` is that of the check, if the check failed. `unlockable` names the packages or the targets
    that could not be locked, if that is the cause.
    """

    def __init__(
        self, why: str, run: Run | None = None, unlockable: Collection[str] = (), tip: str = ""
    ) -> None:
        super().__init__(why)
        self.run, self.unlockable, self.tip = run, {*unlockable}, tip
        self._raised = run.failure.raised if run else ""

    def is_like(self, other: "Rejected") -> bool:
        """Return whether both lines were rejected for the same cause."""
        if not (self.run and other.run):
            return not (self.run or other.run) and self.unlockable == other.unlockable
        ours, theirs = self.run.failure, other.run.failure
        # One statement may fail on a file whose name differs at each run.
        if ours.raised and (ours.kind, ours.place) == (theirs.kind, theirs.place):
            return self.missing_module == other.missing_module
        return ours.is_like(theirs)

    @property
    def missing_module(self) -> str | None:
        found = re.findall(
            r"(?m)No module named '?(\w+)(?:'|$)", self.run.output if self.run else ""
        )
        is_the_cause = re.search("^$|ImportError|ModuleNotFound", self._raised)
        return found[-1] if found and is_the_cause else None

    @property
    def may_be_versions(self) -> bool:
        """Whether it is a Python error that no file, network, absent package or typo caused."""
        return bool(self._raised) and not _OUTSIDE.search(self._raised)

    def releases_that_work(self) -> Iterator[tuple[str | None, int]]:
        """Yield the releases of JAX that are free of each error, with the package that it is in."""
        for finding in self.run.failure.errors if self.run else ():
            if any(finding.jax):
                yield finding.package, releases_for(finding)

    @property
    def newest_python(self) -> str | None:
        """The last Python on which the error does not arise, if a newer one is its cause."""
        return last_python(self._raised)


class NoLineWorks(JaxlockError):
    def __init__(self, message: str, tip: str, packages: Collection[str]) -> None:
        super().__init__(message, tip)
        self.packages = packages
        """Those that kept the best line from being locked, where that is known."""


def last_python(raised: str) -> str | None:
    """Return the last Python on which an exception does not arise, if a newer one causes it."""
    changes = (x for x in known_failures.load().python if any(cue in raised for cue in x.cues))
    return next((x.last for x in changes if x.last and re.search(x.pattern, raised)), None)


def rejection(run: Run) -> Rejected:
    """Return the rejection for a check that failed, with its error in a sentence."""
    if run.timed_out:
        return Rejected("the check did not finish in time", run)
    failure = run.failure
    said = failure.errors[0].message if failure.errors else failure.raised or failure.message
    said = said or (f"status {run.status}" if run.status > 0 else failure.kind)
    return Rejected(f"the check fails: {short(printable(said), 300)}", run)


def hopeless(failures: Sequence[Rejected]) -> bool:
    """Whether to stop trying lines: the command cannot start, or repeats an unrelated error.

    Repetition alone is not enough, since an old use of JAX can fail alike on ten lines.
    """
    last = failures[-1]
    if last.run and (last.run.status in (126, 127) or "can't open file" in last.run.output):
        return True  # the command did not start
    return sum(map(last.is_like, failures)) >= PATIENCE and not last.may_be_versions


def no_line_works(tried: Sequence[tuple[str, str]], failures: Sequence[Rejected]) -> JaxlockError:
    """Return the error for a search in which every line that was tried failed."""
    run = next((each.run for each in failures if each.run and each.run.output), None)
    said = [f"  | {x}" for x in run.last_lines(12)] if run else []
    lines = ["no line works, so nothing was written:", *(f"  {x}: {what}" for x, what in tried)]
    lines += ["On the best line, the check's output ended with:", *said] if said else []
    tip = "Relax the requirement that is named, or take another line."
    if any(each.run for each in failures):
        tip = "Correct the check, add a package with --with, or name the line with --line."
    if module := failures[0].missing_module:
        tip = f"Name the package that has {module}, with --with PACKAGE."
    message = "\n".join(map(printable, lines))
    return NoLineWorks(message, failures[0].tip or tip, failures[0].unlockable)
