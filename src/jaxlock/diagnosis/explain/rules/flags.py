"""The aborts of XLA on what it finds in XLA_FLAGS."""

import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlock import api
from jaxlock.diagnosis import flag_advice
from jaxlock.diagnosis.explain.event import Event, rule
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import Rewrite
from jaxlock.measured import flag_table, xla_flags
from jaxlock.measured.xla_flags import Refusal

_MOST_FLAGS = 20


@rule("Unknown flag in XLA_FLAGS|Unknown flags in XLA_FLAGS", area="device")
def unknown_flags(event: Event, _: re.Match[str]) -> Iterator[Finding]:
    flags = xla_flags.named_as_unknown(event.line)
    # A terminal may have broken the line before the first flag.
    flags = flags or xla_flags.split(" ".join(event.after[:1]))
    for flag in flags[:_MOST_FLAGS]:
        yield _finding(xla_flags.explained(flag, _jaxlib(event)))


@rule("Flag parsing failed", r"parse_flags_from_env.*Flag parsing failed", area="device")
def refused_values(event: Event, _: re.Match[str]) -> Iterator[Finding]:
    """XLA's next line repeats the variable, and does not say which value is wrong."""
    value = "".join(event.after[:1]).partition("usage: ")[2]
    jaxlib = _jaxlib(event) or flag_table.read().jaxlibs[-1]
    yield from map(_finding, flag_advice.corrected(value, jaxlib)[0][:_MOST_FLAGS])


@rule(
    'to read flags for environment variable "XLA_FLAGS"',
    r'Could not open file "(.{0,1000})" to read flags',
    area="device",
)
def taken_for_a_file(_: Event, found: re.Match[str]) -> Iterator[Finding]:
    yield flag_advice.not_flags(found[1])


def _jaxlib(event: Event) -> str | None:
    release = api.load().release(event.stated.get("jax", ""))
    return event.stated.get("jaxlib") or (release.beside.get("jaxlib") if release else None)


def _finding(refusal: Refusal) -> Finding:
    """Return it with the releases of JAX that accept the flag, from which a line is chosen."""
    index, finding = api.load(), flag_advice.finding(refusal)
    if having := index.where(lambda release: release.beside.get("jaxlib") in refusal.jaxlibs):
        last = None if having & index.newest else index.last_version(having)
        finding = replace(finding, jax=(index.first_version(having), last))
    is_repaired = refusal.cause in ("removed", "never_seen") or (
        refusal.cause == "value" and having
    )
    if is_repaired and (refusal.replacement or not refusal.affects_results):
        return replace(finding, remedy=Rewrite())
    return finding
