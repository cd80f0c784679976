"""Errors of the operating system about a file that the user's own code opens."""

import re
from collections.abc import Iterator

from jaxlock.diagnosis.explain.event import Event, rule, whose
from jaxlock.diagnosis.finding import Finding


@rule("[Errno |[WinError ", r"Error: \[\w+ \d+\] ([^:]{1,80}): '(?!.*-packages)", role="fallback")
def cannot_open(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    """Where a package opens the file, the cause may be a broken install, so that is left open."""
    if event.last and not event.last.package:
        message = f"{whose(event.last)} cannot use a file: {found[1]}. That is not version skew."
        yield Finding("warning", "not_skew", message, ways=("Check the path and its permissions.",))
