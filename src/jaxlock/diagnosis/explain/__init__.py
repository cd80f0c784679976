"""Reads a traceback or log, and says which version skew it shows, if any."""

import re
from collections.abc import Iterable
from dataclasses import replace

from jaxlock._util.console import short
from jaxlock.diagnosis import pasted
from jaxlock.diagnosis.explain import ending, remedies
from jaxlock.diagnosis.explain.ending import Raised
from jaxlock.diagnosis.explain.reader import Reader
from jaxlock.diagnosis.explain.rules import versions
from jaxlock.diagnosis.explain.setting import Setting
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import DOCTOR
from jaxlock.measured import changes

__all__ = ["explain", "explain_blocks"]

_OF_A_CHILD = ("CalledProcessError", "ChildFailedError")
#: pytest shows an assertion that has no message without its class.
_ASSERTED = re.compile(r"^E +(assert .*)", re.M)


def explain(text: str, jax: str | None = None) -> list[Finding]:
    """Return the findings in a log, errors first. `jax` is the release that failed, if known.

    There is always a finding: where the text shows no skew, its kind is `not_skew` or `unknown`.
    """
    return explain_blocks(_blocks(text), jax)


def explain_blocks(blocks: Iterable[str], jax: str | None = None) -> list[Finding]:
    reader = Reader(jax)
    reader.read(blocks)
    return _findings(reader)


def read_failure(text: str, jax: str | None = None) -> tuple[Raised | None, list[Finding]]:
    """Return the exception that ended a program, if there is one, and the findings in its log.

    Where that only says that a child process failed, the child's own is returned.
    """
    reader = Reader(jax)
    reader.read(_blocks(text))
    raised, last = reader.ending.raised() if reader.ending else None, reader.ending
    if last and raised and raised.kind in _OF_A_CHILD:
        before = last.event.text[: last.event.start].rpartition("Traceback (most recent")[0]
        raised = read_failure(before, jax)[0] or raised
    if not raised and (asserted := _ASSERTED.findall(text)):
        raised = Raised("AssertionError", (asserted[-1],), ())
    return raised, _findings(reader)


def _blocks(text: str) -> Iterable[str]:
    return pasted.lines(text[i : i + pasted.BLOCK] for i in range(0, len(text), pasted.BLOCK))


def _findings(reader: Reader) -> list[Finding]:
    clues = (
        replace(clue, finding=remedies.chosen(clue.finding, reader.events[key]))
        for key, clue in reader.clues.items()
    )
    unknown = Finding("warning", "unknown", _no_clue(reader), remedy=DOCTOR)
    if reader.crash and (pair := versions.stated_plugin(Setting(reader.head).versions)):
        unknown = replace(pair, message=f"{pair.message} That can cause this crash.")
    return [x.rendered() for x in ending.ranked(clues, reader.ending, unknown, bool(reader.crash))]


def _no_clue(reader: Reader) -> str:
    look = "`jaxlock doctor` examines the environment itself."
    if reader.crash:
        return (
            f"A crash ({reader.crash}) does not show its cause, so jaxlock cannot tell whether "
            "this is version skew. A plugin from another release than jaxlib can cause one. "
            f"{look}"
        )
    if not reader.ending:
        return f"This text has no error that jaxlock knows, so it cannot tell. {look}"
    error = reader.ending.error.strip()
    if error.endswith(":"):  # the message starts on the next line
        error = " ".join([error, *[x for x in reader.ending.event.after[:3] if x.strip()][:1]])
    message = f'jaxlock cannot tell whether this is version skew: "{short(error)}". {look}'
    if not error.startswith("AssertionError"):
        return message
    since = changes.written()["first_random_numbers"].since
    hint = f"If numbers have changed: since jax {since}, the same seed gives other random numbers."
    return f"{message} {hint}"
