"""Finds passwords and tokens in the URLs of a text, and takes them out.

A ${VARIABLE} is no secret and stays, as does the user name of an ssh URL.
"""

import re

_VARIABLE = re.compile(r"\$\{\w+\}")
# People type passwords as they are, with @ and even /, so a port that is no number starts one.
_LOGIN = re.compile(r"((?:ssh)?(?<!file)://)([^\s/]*|[^\s/:@\[]+:(?!\d+/|\$\{)[^\s@]*)@")
_PROXY_LOGIN = re.compile(r"(?<![^\s=])()([\w.%-]+:[^\s/@]+)@(?=\w)")
_CONDA_TOKEN = re.compile(r"(://[^\s/]+)/t/(?!\$\{)[^\s/]+")
_QUERY = re.compile(r"(://[^\s?#]*)\?([^\s#'\"`)]*)")
#: Any other parameter may be a token or part of a signature.
_HARMLESS = {"at", "branch", "dl", "download", "format", "inline", "job", "path", "raw", "ref"}
_HARMLESS |= {"ref_type", "rev", "sha", "tag", "version"}
_INDEX_OPTION = re.compile(r"(?<!\S)((?:-[if]|--[a-z-]+)[\s=]*['\"]?https?://[^\s/]+)(\S*)")
_RANDOM_SEGMENT = re.compile(r"(?<=/)(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{16,}(?=/|$)")


def with_logins_masked(text: str) -> str:
    """Return the text as messages show it, with stars for each login and each token in a path."""
    masked = _PROXY_LOGIN.sub(r"\1***@", _LOGIN.sub(r"\1***@", text))
    return _INDEX_OPTION.sub(_without_path_token, masked)


def without_secrets(text: str) -> str:
    """Return the text as files hold it. Its URLs still work, given a login from elsewhere."""

    def login(match: re.Match[str]) -> str:
        user, _, password = match[2].partition(":")
        if match[1].startswith("ssh"):
            return f"{match[1]}{user}@"
        # Some hosts take the token as the user name, beside no password or a fixed one.
        secret = user if password in ("", "x-oauth-basic") else password
        return match[0] if _VARIABLE.fullmatch(secret) else match[1]

    def query(match: re.Match[str]) -> str:
        kept = "&".join(filter(_is_harmless, match[2].split("&")))
        return f"{match[1]}?{kept}" if kept or not match[2] else match[1]

    text = _PROXY_LOGIN.sub(login, _LOGIN.sub(login, text))
    text = _QUERY.sub(query, _CONDA_TOKEN.sub(r"\1", text))
    return _INDEX_OPTION.sub(_without_path_token, text)


def _without_path_token(option: re.Match[str]) -> str:
    """Hosted indexes put a token in the path. jaxlock uses no index option, so it can go."""
    return option[1] + _RANDOM_SEGMENT.sub("***", option[2])


def _is_harmless(parameter: str) -> bool:
    name, _, value = parameter.partition("=")
    return name.lower() in _HARMLESS or bool(_VARIABLE.fullmatch(value or name))


def has_secret(text: str) -> bool:
    return without_secrets(text) != text


def has_query(text: str) -> bool:
    """Whether a URL has a query. Installers drop a login from what they store, but not that."""
    return bool(_QUERY.search(text))


def without_logins(text: str) -> str:
    """Return the text less secrets and the variables that stand for them, to compare two URLs."""
    return without_secrets(_VARIABLE.sub("secret", text))
