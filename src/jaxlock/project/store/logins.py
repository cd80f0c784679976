"""Keeps the passwords and tokens of a project's requirements out of jaxlock.d, which is committed.

They stay in the user's own files, and a command that has to fetch such a URL reads them there.
"""

import contextlib
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from jaxlock._util import files, schema
from jaxlock.credentials import has_secret, without_secrets
from jaxlock.project.store import FOLDER
from jaxlock.requirement import Requirement

T = TypeVar("T")

_URL = re.compile(r"\w+://[^\s\"']+")
_REVISION_AND_FRAGMENT = re.compile(r"[@#][^@]*$")
STILL_STORED = f"{FOLDER} holds a password or token. `jaxlock init` takes it out."
_ADVICE = "Write ${VARIABLE} in its place, or put the login in ~/.netrc, which pixi reads too."


def _mapped(document: T, change: Callable[[str], str]) -> T:
    """Return the dataclass with every string changed, so that no new field can be overlooked."""

    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: walk(item) for key, item in value.items()}
        if isinstance(value, list):
            return [*map(walk, value)]
        return change(value) if isinstance(value, str) else value

    return schema.load(type(document), walk(schema.plain(document)), FOLDER)


def removed(document: T) -> T:
    return _mapped(document, without_secrets)


def held_by(document: object) -> bool:
    return removed(document) != document


def restored(document: T, wanted: Iterable[Requirement], root: Path) -> T:
    """Return it with the secrets that its URLs have today in the files that declared them."""
    originals = {}
    for name in {each.file for each in wanted if each.address}:
        with contextlib.suppress(OSError):  # the file is gone, and netrc may do instead
            for url in filter(
                has_secret, _URL.findall(files.decoded((root / name).read_bytes(), "replace"))
            ):
                shorter = _REVISION_AND_FRAGMENT.sub("", url)
                url = shorter if has_secret(shorter) else url
                originals[without_secrets(url)] = url
    if not originals:
        return document
    known = re.compile(f"({'|'.join(map(re.escape, originals))})(?=$|[@#\\s])")
    return _mapped(document, lambda text: known.sub(lambda url: originals[url[0]], text))


def notes(wanted: Iterable[Requirement], *, was_stored: bool) -> list[str]:
    """Return the one note to show when these requirements are written, if any has a secret."""
    if was_stored:
        return [
            f"{FOLDER} held a password or token, which is no longer written there. "
            f"Change it, since git's history keeps it. {_ADVICE}"
        ]
    if places := ", ".join(dict.fromkeys(each.place for each in wanted if held_by(each))):
        return [f"The password or token in {places} is kept out of {FOLDER}. {_ADVICE}"]
    return []
