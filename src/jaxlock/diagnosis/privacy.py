"""Hides who the user is, so that a report is safe to paste in public."""

import contextlib
import os
import re
import shlex

from jaxlock._util.console import printable
from jaxlock.errors import redact

_HOMES = re.compile(r"(?i)(?:/home/|/Users/|\b[a-z]:[\\/]+Users[\\/]+)[^\\/\s]+")


def _user() -> str | None:
    import getpass

    with contextlib.suppress(OSError, KeyError, ImportError):
        return getpass.getuser()
    return None


def _home() -> str | None:
    home = os.path.expanduser("~").rstrip("/\\")
    return home if len(home) > 2 else None


def public(text: str) -> str:
    """Return the text without control characters, credentials, or the user's home and name."""
    text = printable(redact(text))
    if home := _home():
        text = re.sub(rf"(?<![\w.]){re.escape(home)}(?![\w.-])", "~", text)
    if user := _user():
        text = re.sub(rf"(?<=[/\\]){re.escape(user)}(?![\w.-])", "$USER", text)
    return _HOMES.sub("~", text)


def shell_path(path: str) -> str:
    """Return a path that a shell expands to this one, and that hides who the user is."""
    home, user = _home(), _user()
    if os.name == "nt":
        inside = home and path.startswith(home + os.sep)
        return f'"$HOME{path[len(home or "") :]}"' if inside else f'"{path}"'
    start = ""
    if home and path.startswith(home + "/"):
        start, path = "~/", path[len(home) + 1 :]
    named = user if os.environ.get("USER") == user else None
    parts = ('"$USER"' if x == named else x and shlex.quote(x) for x in path.split("/"))
    return start + "/".join(parts)
