"""Takes passwords and tokens out of what is stored. `errors.redact` hides them in what is shown.

`urls` finds them in URLs, `values` by the `names` before them, `shapes` by their look, and
`variables` because the environment holds them.
"""

import re

from jaxlock.credentials import shapes, urls, values


def without_secrets(text: str) -> str:
    """Return the text as files hold it, which depends on nothing but the text.

    Its URLs lose their logins and queries, and have stars for a token in the path.
    """
    return values.masked(shapes.masked(urls.stripped(text)))


def has_secret(text: str) -> bool:
    return without_secrets(text) != text


def has_secret_beyond_login(text: str) -> bool:
    """Whether installers would store a secret of this text's URLs. They drop only the login.

    They expand a variable first, and its value may be a token.
    """
    if "://" not in text:
        return False
    rest = re.sub(r"://[^\s/]*@", "://", urls.without_login(text))
    return has_secret(rest) or "${" in rest


def without_logins(text: str) -> str:
    """Return the text less secrets and the variables that stand for them, to compare two URLs."""
    in_path = re.sub(r"(?<=[^/]/)\$\{\w+\}(?=/)", shapes.STARS, text)
    return without_secrets(re.sub(r"\$\{\w+\}", "secret", in_path))
