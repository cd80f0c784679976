"""Recognises a secret because it is the value of an environment variable with a secret's name."""

import functools
import os
import re
from urllib.parse import quote, unquote

from jaxlock.errors.credentials.names import Secrecy, secrecy
from jaxlock.errors.credentials.shapes import PLACEHOLDER, looks_random, stars_for


def masked(text: str) -> str:
    """Return the text with stars for the secrets of this process's environment."""
    secrets = {secret for name, value in os.environ.items() for secret in _held_by(name, value)}
    for secret in sorted(filter(text.__contains__, secrets), key=len, reverse=True):
        # A short one may also be a part of a hash or of a longer word.
        alone = (
            re.escape(secret) if len(secret) >= 12 else rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])"
        )
        text = re.sub(alone, stars_for(secret), text)
    return text


@functools.lru_cache(1024)
def _held_by(name: str, value: str) -> tuple[str, ...]:
    """Return the secrets in one variable, in each spelling that a program may print."""
    found = re.findall(r"://[^\s/:@]*:([^\s/]+)@", value)  # such as an index's or a proxy's login
    level = secrecy(name)
    is_secret = level >= Secrecy.TOKEN or (level == Secrecy.IF_RANDOM and looks_random(value))
    if is_secret and not (os.path.isabs(value) and os.path.exists(value)):
        found += [value.strip(), *(word for word in value.split() if len(word) >= 40)]
    secrets = filter(_is_distinct, found)
    return tuple(y for x in secrets for y in (x, unquote(x), quote(os.fsencode(x), safe="")))


def _is_distinct(value: str) -> bool:
    """Whether a value is unusual enough to hide everywhere. A common word is not."""
    shortest = 8 if re.fullmatch(r"[a-z]+|[\d.]+", value) else 6
    return len(value) >= shortest and value != "password" and not PLACEHOLDER.fullmatch(value)
