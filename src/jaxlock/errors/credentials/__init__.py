"""Takes passwords and tokens out of what is stored. `errors.redact` hides them in what is shown.

`urls` finds them in URLs, `values` by the `names` before them, `shapes` by their look, and
`variables` because the environment holds them.
"""

import re

from jaxlock.errors.credentials import shapes, urls, values


def without_secrets(text: str) -> str:
    """Return the text without its secrets, for storing. Environment variables play no part.

    Its URLs lose their logins and queries, and have stars for a token in the path.
    """
    return values.masked(shapes.masked(urls.stripped(text)))


def has_secret(text: str) -> bool:
    return without_secrets(text) != text


def has_secret_beyond_login(text: str) -> bool:
    """Whether installers, which drop only a URL's login, would store a secret of this text.

    They expand a variable first, and its value may be a token.
    """
    if "://" not in text:
        return False
    rest = re.sub(r"://[^\s/]*@", "://", urls.without_login(text))
    return has_secret(rest) or "${" in rest


def without_logins(text: str) -> str:
    """Return the text without secrets or variables in their place, to compare two URLs."""
    in_path = re.sub(r"(?<=[^/]/)\$\{\w+\}(?=/)", shapes.STARS, text)
    return without_secrets(re.sub(r"\$\{\w+\}", "secret", in_path))
