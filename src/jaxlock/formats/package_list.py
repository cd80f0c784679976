"""Reads the lists of installed packages that pip, uv, conda and JAX print."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple
from urllib.parse import unquote

from jaxlock.formats import pixi_deferred

Form = Literal["installed", "pin", "url", "table", "label"]

NAME = r"\w[\w.-]{0,99}"
_VERSION = r"v?(\d[\w.+!]{0,60})"
_PIN = rf"(?:[\w./-]+::)?({NAME})(?:\[[\w,-]*\])? *={{1,3}} *{_VERSION}(?:[=\s;\\]|$)"
_FORMS: list[tuple[Form, str]] = [
    ("installed", rf"\+ +{_PIN}"),  # what uv prints as it installs
    ("pin", rf"(?:- +)?{_PIN}"),  # pip freeze, and conda's exports
    ("url", rf"(?:\S+ @ )?\S*/(\w+)-{_VERSION}-[^/\s]+\.whl"),
    ("url", rf"\S*/({NAME})-{_VERSION}-[^-/\s]+\.(?:conda|tar\.bz2)"),
    ("url", rf"\S+ @ \S*{pixi_deferred.IN_URL}"),
    ("url", rf"({NAME}) @ \S*/\w+-{_VERSION}\.tar"),
    ("table", rf"({NAME})\s+{_VERSION}(?:\s|$)"),  # pip list, conda list
    ("label", rf"({NAME}):?[\s|,;]+{_VERSION}(?:[\s|,;]|$)"),  # jax.print_environment_info(), CSV
]


class Row(NamedTuple):
    form: Form
    name: str
    """As it was written."""
    version: str
    columns: list[str]
    """What follows the version: conda's build and channel, or an editable install's folder."""


def parse_row(line: str) -> Row | None:
    """Return the package and version that a line of a list gives, if it gives both."""
    line = unquote(line)
    for form, pattern in _FORMS:
        if row := re.match(pattern, line):
            return Row(form, row[1], row[2].rstrip("."), line[row.end() :].split())
    return None


def json_as_pins(text: str) -> Iterator[str]:
    """Yield NAME==VERSION for each entry of `pip list --format=json` or `conda list --json`."""
    for entry in re.findall(r"\{[^{}]*\}", text):
        with contextlib.suppress(ValueError, KeyError, RecursionError):
            yield "{name}=={version}".format_map(json.loads(entry))
