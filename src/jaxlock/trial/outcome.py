"""Takes a run apart into its failures, and says how far it got."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from jaxlock.trial.result import Run

#: What pytest, unittest and our own importer print above each failure.
_HEADING = re.compile(r"(?m)^(?:_+ (?!_ )(\S.*) _+|={70}\n(?:ERROR|FAIL): (.*))$")
#: What follows a failure's traceback, and is no part of it.
_AFTER = re.compile(r"(?m)^(?:-+ Captured \w+ .*-+|=+ .* =+|-{70}\nRan \d+ tests? .*)$")
_PASSED = re.compile(r"(?m)^(?:=+ )?(?:\d+ \w+, )*(\d+) passed\b")
_SKIPPED = re.compile(r"(?m)^(?:=+ )?(?:\d+ \w+, )*(\d+) skipped\b")
#: Reading a failure takes some milliseconds, and a test suite can have thousands that are alike.
_MOST_READ = 200


@dataclass(frozen=True)
class Outcome:
    run: Run
    failures: Sequence[Run]
    """The run, cut down to one failure each."""
    reach: tuple[int, ...]
    """Measures of how far it got. A repair may lower none of them."""

    def is_behind(self, other: "Outcome") -> bool:
        return any(ours < theirs for ours, theirs in zip(self.reach, other.reach, strict=True))


def sections(run: Run) -> Iterator[tuple[str, Run]]:
    """Yield the title and the part of the output of each failed test."""
    pieces = _HEADING.split(run.output)[1:]
    for start in range(0, len(pieces), 3):
        one, other, text = pieces[start : start + 3]
        text = _AFTER.split(text, maxsplit=1)[0].strip("\n")
        yield one or other, replace(run, stdout="", stderr=f"{text}\n")


def of_command(run: Run) -> Outcome:
    """Return the outcome of a run of the user's own command."""
    if not run.status:
        return Outcome(run, (), ())
    parts = [] if run.timed_out else [part for _, part in sections(run)][:_MOST_READ]
    failures = [part for part in parts if part.failure.raised] or [run]
    passed = sum(map(int, _PASSED.findall(run.stdout)[-1:]))
    printed = 0 if parts else run.stdout.count("\n")
    is_past_imports = not all(map(_is_in_an_import, failures))
    return Outcome(run, failures, (passed, printed, is_past_imports))


def tests_skipped(run: Run) -> int:
    return sum(map(int, _SKIPPED.findall(run.stdout)[-1:]))


def _is_in_an_import(run: Run) -> bool:
    failure = run.failure
    in_a_module = any(frame.function == "<module>" for frame in failure.frames[1:] if frame.inside)
    return in_a_module or failure.kind in ("ImportError", "ModuleNotFoundError")
