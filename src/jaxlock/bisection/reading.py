"""What is known of a change that was found, and a report of it that is safe to paste upstream."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from jaxlock import faults, platforms
from jaxlock._util.console import fenced
from jaxlock.bisection.causes import Cause, moved
from jaxlock.bisection.report import BisectReport
from jaxlock.compare import known
from jaxlock.diagnosis.privacy import public
from jaxlock.errors import UsageError
from jaxlock.measured import changes
from jaxlock.project.read import tree
from jaxlock.smoke.result import portable_line
from jaxlock.stacks import Stack
from jaxlock.trial.result import Failure
from jaxlock.trial.runner import Command

_CODE, _MOST_SCANNED = (".py", ".ipynb", ".sh"), 300


def explanation(failure: Failure) -> list[str]:
    """Return what `explain` says of a failure, if it finds version skew."""
    return [public(" ".join([x.message, *x.without_ways("line").ways])) for x in failure.errors[:3]]


def known_changes(
    package: str, good: Stack, bad: Stack, command: Command, of_speed: bool
) -> list[str]:
    """Return a sentence on each known change between the two stacks that may affect this code."""
    between = [
        each
        for each in changes.between(good.versions, bad.versions)
        if each.concerns and each.package == package and (each.effect == "speed") == of_speed
    ]
    words = {*_words(command)} if between else set()
    return [
        known.described(each, known.newer_jax(good.versions, bad.versions))
        for each in between
        if not words or any(name.rpartition(".")[2] in words for name in each.concerns)
    ]


def known_faults(good: Stack, bad: Stack, of_speed: bool) -> dict[str, str]:
    """Return a sentence on each known fault of the right kind that begins between the two."""
    before = {case.fault.name for case in faults.in_record(good.record)}
    found = {}
    for case in faults.in_record(bad.record):
        name, entry = case.fault.name, case.fault.entry
        if name not in before and (entry.kind == "slow") == of_speed:
            cure = f"jaxlock's environments cure it with {case.fix}." if case.fix else ""
            opening = f"The known fault {name} begins here, and may be the cause"
            found[name] = f"{opening}: {entry.summary} {cure or entry.workaround}".strip()
    return found


def _words(command: Command) -> Iterator[str]:
    """Yield the identifiers in the user's code."""
    given = command.text[command.text.index("-c") :] if "-c" in command.text else ()
    yield from re.findall(r"\w+", " ".join(given))
    paths = itertools.chain(
        map(Path, filter(os.path.isfile, command.text)), tree.walk(command.root)
    )
    for path in itertools.islice((x for x in paths if x.suffix in _CODE), _MOST_SCANNED):
        with contextlib.suppress(OSError, UsageError):
            yield from re.findall(r"\w+", tree.text(path))


def upstream(report: BisectReport, cause: Cause, command: Command, how: str) -> str:
    """Return a bug report with versions and one line of output, and no argument of the command."""
    package, good, bad = report.package, cause.good, cause.bad
    always = ["jax", "jaxlib", "numpy", "python"]
    others = [cause.suspect] if cause.suspect else moved(good, bad, package)
    names = dict.fromkeys([package, *always, *others])
    rows = (f"| {x} | {good.versions.get(x, '-')} | {bad.versions.get(x, '-')} |" for x in names)
    scripts = [word for word in command.text[1:] if re.fullmatch(r"[^-=][^=\s]*\.py", word)]
    shown = " ".join(map(os.path.basename, [command.text[0], *scripts[:1]]))
    change = public(portable_line(report.change))
    untested = [each.version for each in report.steps[-1].between]
    return "\n".join(
        [
            f"**{package} {report.last_good} is good, and {report.first_bad} is bad**",
            "",
            f"Found with `jaxlock bisect`, by {how}, on {platforms.current()}, "
            f"target {bad.record.target}. {' '.join(report.cause)}",
            *([f"Not judged: {', '.join(untested)}."] if untested else []),
            "",
            fenced(public(f"$ {shown}") + "\n" + change),
            "",
            *("| | good | bad |", "|---|---|---|", *rows),
        ]
    )
