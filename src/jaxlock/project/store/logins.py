"""Keeps the passwords and tokens of a project's requirements out of jaxlock.d, which is committed.

They stay in the user's own files, and a command that has to fetch such a URL reads them there.
"""

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from jaxlock._util import files, schema
from jaxlock._util.console import say
from jaxlock.errors.credentials import has_secret, without_secrets
from jaxlock.project.store import FOLDER
from jaxlock.record import normalise
from jaxlock.requirement import Requirement

T = TypeVar("T")

_URL = re.compile(r"\b\w+://[^\s\"']+")
_REVISION_AND_FRAGMENT = re.compile(r"[@#][^@]*$")
_JSON_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt])')
STILL_STORED = f"{FOLDER} holds a password or token. `jaxlock init` takes it out."
_ADVICE = "Write ${VARIABLE} in its place, or put a login in ~/.netrc, which pixi reads too."


def _mapped(document: T, change: Callable[[str, str], str]) -> T:
    """Return the dataclass with every string changed, so that no new field can be overlooked.

    `change` also gets the name beside the string: that of its requirement, or else its key.
    """

    def walk(value: Any, name: str) -> Any:
        if isinstance(value, dict):
            own = value.get("name") if "text" in value else None
            return {key: walk(item, own or key) for key, item in value.items()}
        if isinstance(value, list):
            return [walk(item, name) for item in value]
        return change(value, name) if isinstance(value, str) else value

    return schema.load(type(document), walk(schema.plain(document), ""), FOLDER)


def removed(document: T) -> T:
    return _mapped(document, lambda text, _: without_secrets(text))


def warn_if_held(stored: object) -> bool:
    """Warn if a stored document has a secret, and return whether it has."""
    if is_held := removed(stored) != stored:
        say(f"warning: {STILL_STORED}")
    return is_held


def restored(document: T, wanted: Iterable[Requirement], root: Path) -> T:
    """Return it with the secrets that its URLs have today in the files that declared them."""
    originals: dict[str, dict[str, str]] = {}
    for name in sorted({each.location.path for each in wanted if each.address}):
        with contextlib.suppress(OSError):  # the file is gone, and netrc may do instead
            for url, around in _secret_urls(_unescaped(root / name)):
                alike = originals.setdefault(without_secrets(url), {})
                alike[url] = f"{alike.get(url, '')} {around}"
    if not originals:
        return document
    known = re.compile(f"({'|'.join(map(re.escape, originals))})(?=$|[@#\\s])")

    def restore(text: str, name: str) -> str:
        package = normalise(text.partition(" @ ")[0].partition("[")[0] if " @ " in text else name)

        def original(stored: re.Match[str]) -> str:
            # Two packages' URLs may differ in nothing but their secrets.
            alike = originals[stored[0]]
            return max(reversed(alike), key=lambda url: package in alike[url].split())

        return known.sub(original, text)

    return _mapped(document, restore)


def _unescaped(path: Path) -> str:
    """Return a file's text. In a notebook, an escape of JSON would pass for a part of a URL."""
    text = files.decoded(path.read_bytes(), "replace")
    if path.suffix.lower() != ".ipynb":
        return text
    return _JSON_ESCAPE.sub(lambda found: json.loads(f'"{found[0]}"'), text)


def _secret_urls(text: str) -> Iterator[tuple[str, str]]:
    """Yield each URL that has a secret, with the names that stand in it or just before it."""
    done = 0
    for found in _URL.finditer(text):
        if has_secret(url := found[0]):
            shorter = _REVISION_AND_FRAGMENT.sub("", url)
            names = re.findall(r"[\w-]+", text[max(done, found.start() - 100) : found.end()])
            yield shorter if has_secret(shorter) else url, " ".join(map(normalise, names))
        done = found.end()


def notes(wanted: Iterable[Requirement], *, was_stored: bool) -> list[str]:
    """Return the one note to show when these requirements are written, if any has a secret."""
    if was_stored:
        return [
            f"{FOLDER} held a password or token, which is no longer written there. "
            f"Change it, since git's history keeps it. {_ADVICE}"
        ]
    if places := ", ".join(dict.fromkeys(x.place for x in wanted if removed(x) != x)):
        return [f"The password or token in {places} is kept out of {FOLDER}. {_ADVICE}"]
    return []
