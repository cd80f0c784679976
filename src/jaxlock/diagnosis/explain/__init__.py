"""Reads a traceback or log, and says which version skew it shows, if any."""

import re
from collections.abc import Iterable
from dataclasses import replace

from jaxlock.diagnosis import pasted
from jaxlock.diagnosis.explain import crashes, ending, general, remedies
from jaxlock.diagnosis.explain.ending import Raised
from jaxlock.diagnosis.explain.installed import Installed
from jaxlock.diagnosis.explain.reader import Reader
from jaxlock.diagnosis.finding import Finding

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


def explain_here(
    blocks: Iterable[str], jax: str | None = None
) -> tuple[list[Finding], Installed | None]:
    """Return the findings, and the environment on this machine that the log's paths lead to.

    Its versions and source inform the findings. Nothing in it is run.
    """
    reader = Reader(jax, may_read_files=True)
    reader.read(blocks)
    events = [*([reader.ending.event] if reader.ending else []), *reader.events.values()]
    return _findings(reader), next((x.installed for x in events if x.installed), None)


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
    found = ending.ranked(clues, reader.ending, _in_general(reader), bool(reader.crash))
    return [each.rendered() for each in found]


def _in_general(reader: Reader) -> Finding:
    """Return what the log's last exception or fatal signal says, whichever package it is from."""
    found = general.of_exception(reader.ending.in_full()) if reader.ending else None
    if reader.crash and (not found or found.kind == "unknown"):
        return crashes.finding(reader.crash)
    return found or general.of_no_exception(reader.head)
