"""Finds the secrets of URLs: a login, a token in the path, and the parameters of a query.

A ${VARIABLE} is no secret and stays, as does the user name of an ssh URL.
"""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote, urlsplit

from jaxlock.errors.credentials import shapes, variables
from jaxlock.errors.credentials.shapes import PLACEHOLDER, STARS, looks_random

# People type passwords as they are, with @ and even /, so a non-numeric port starts a password.
_LOGIN = re.compile(r"://(?<!file://)([^\s/]*|[^\s/:@\[]+:(?!\d+/|\$\{)[^\s@]{0,200})@")
_PROXY_LOGIN = re.compile(r"(?<![^\s='\"])([\w.%-]{1,100}:[^\s/@]{1,200})@(?!sha256:)(?=\w)")
_PORT = re.compile(r"[\w.-]{1,253}:\d")
#: A message may be cut off before the @.
_CUT_LOGIN = re.compile(r"://[\w.%-]+:(?![\d.]*(?![\w%]))[^\s/@$'\"`{<]+(?![^\s'\"`])")
#: urllib3 and servers' logs give a URL without its host.
_URL = re.compile(
    r"(?P<start>://(?P<host>[^\s/?#'\"`]*)|(?:url:|GET|POST) (?=/))"
    r"(?P<path>[^\s?#'\"`<>]*)(?:\?(?P<query>[^\s#'\"`)]*))?"
)
_CONDA_TOKEN = re.compile(r"^/t/(?!\$\{)[^/]+")
#: Any other parameter may be a token or part of a signature.
_HARMLESS = {"at", "branch", "dl", "download", "format", "inline", "job", "path", "raw", "ref"}
_HARMLESS |= {"ref_type", "rev", "sha", "tag", "version"}
_INDEX_OPTION = re.compile(r"(?<!\S)((?:-[if]|--[a-z-]+)[\s=]*['\"]?https?://[^\s/]+)(\S*)")
_LONG_SEGMENT = re.compile(r"(?<=/)(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{16,}(?=/|$)")

_FORGE = re.compile(r"(?:^|[.@])(?:github|githubusercontent|gitlab)\.com$")
_BEFORE_A_TOKEN = {"t", "token", "priv", "secret", "apikey"}
_BEFORE_A_HASH = re.compile(
    r"archive|blobs?|commits?|get|raw|resolve|sha\d*|md5|src|(?:tar|zip)ball|tree|[0-9a-f]{2,3}"
)
_IDENTIFIER = re.compile(
    r"(?i)(?=.*[a-f])[0-9a-f]{12,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
_SAYS_SO = re.compile(
    r"(?i)(?=.*\d.*\d)(?=.*(?:s[e3]cr[e3]t|t[o0]k[e3]n(?!i[sz])|passw))[\w-]{12,}"
)
_PACKAGE_FILE = (".whl", ".whl.metadata", ".conda", ".tar.bz2")
#: What follows the name in a segment: an extension, a git revision, or a sentence's punctuation.
_ENDING = re.compile(r"(?:\.git|\.zip|\.tar\.gz|\.tgz|\.html?)?(?:@.*|[.,:;)\]}\\]{0,4})$")


def stripped(text: str) -> str:
    """Return the text without the secrets of its URLs. A token in a path becomes stars."""

    def url(found: re.Match[str]) -> str:
        path = _path_masked(found, _CONDA_TOKEN.sub("", found["path"]))
        kept = "&".join(filter(_is_harmless, (found["query"] or "").split("&")))
        return found["start"] + path + (f"?{kept}" if kept or found["query"] == "" else "")

    def index_option(found: re.Match[str]) -> str:
        # jaxlock uses no index option, so whatever might be a token can go.
        return found[1] + _LONG_SEGMENT.sub(STARS, found[2])

    return _INDEX_OPTION.sub(index_option, _URL.sub(url, without_login(text)))


def without_login(text: str) -> str:
    return _logins_replaced(text, "", is_code=False)


def masked(text: str, is_code: bool = False) -> str:
    """Return the text with stars for each secret of its URLs."""

    def parameter(given: str) -> str:
        name, equals, value = given.partition("=")
        if not given or _is_harmless(given) or (is_code and not looks_random(value or name)):
            return given
        return f"{name}={STARS}" if equals and value.strip("=") else STARS

    def url(found: re.Match[str]) -> str:
        query = found["query"]
        shown = "" if query is None else "?" + "&".join(map(parameter, query.split("&")))
        return found["start"] + _path_masked(found, found["path"]) + shown

    text = _logins_replaced(text, f"{STARS}@", is_code)
    return _URL.sub(url, _CUT_LOGIN.sub(f"://{STARS}", text))


def _logins_replaced(text: str, replacement: str, is_code: bool) -> str:
    def is_secret(login: str) -> bool:
        user, _, password = login.partition(":")
        # Some hosts take the token as the user name, beside no password or a fixed one.
        secret = user if password in ("", "x-oauth-basic") else password
        return STARS in secret or not PLACEHOLDER.fullmatch(secret)

    def in_url(found: re.Match[str]) -> str:
        if found.string.endswith("ssh", 0, found.start()):
            return f"://{found[1].partition(':')[0]}@"
        return f"://{replacement}" if is_secret(found[1]) else found[0]

    def in_proxy(found: re.Match[str]) -> str:
        # In `lambda x:x@w`, the @ multiplies matrices.
        may_be_code = is_code and not _PORT.match(found.string, found.end())
        return replacement if is_secret(found[1]) and not may_be_code else found[0]

    return _PROXY_LOGIN.sub(in_proxy, _LOGIN.sub(in_url, text)) if "@" in text else text


def _is_harmless(parameter: str) -> bool:
    name, _, value = parameter.partition("=")
    stands_in = PLACEHOLDER.fullmatch(value or name) and STARS not in parameter
    return name.lower() in _HARMLESS or bool(stands_in)


def _path_masked(url: re.Match[str], path: str) -> str:
    scheme = url.string[max(0, url.start() - 5) : url.start()].lower()
    if url["host"] is not None and (
        not scheme.endswith(("http", "https")) or _FORGE.search(url["host"])
    ):
        return path
    segments = path.split("/")
    for place, token in _tokens(segments):
        segments[place] = segments[place].replace(token, STARS, 1)
    return "/".join(segments)


def for_export(url: str, listed_by: Iterable[str] | None = None) -> str:
    """Return a registry's URL with no login or query, and with stars for a token in its path.

    A registry's own URL holds no hash, so anything like one is a token. In the URL of a file that
    is `listed_by` some registries, a hash or UUID is a folder, unless one of those has it too.
    """
    parts = urlsplit(url)
    segments = _CONDA_TOKEN.sub("", parts.path).split("/")
    if parts.scheme != "file":
        hashes = {*filter(_IDENTIFIER.fullmatch, segments)}
        tokens = {token for _, token in _tokens(segments)} | hashes
        if listed_by is not None:
            theirs = {segment for each in listed_by for segment in urlsplit(each).path.split("/")}
            tokens -= hashes - theirs
        segments = [STARS if each in tokens else each for each in segments]
    path = variables.masked(shapes.masked("/".join(segments)))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"


def _tokens(segments: list[str]) -> Iterator[tuple[int, str]]:
    """Yield each token of a path with the place of its segment."""
    for place, segment in enumerate(segments[1:], 1):
        before, to_come = segments[place - 1], len(segments) - 1 - place
        if "@" in before[1:]:  # the rest is the name of a branch
            return
        if len(segment) < 12 and before not in _BEFORE_A_TOKEN:
            continue
        name = _ENDING.sub("", segment, count=1)
        if not name or name.endswith(_PACKAGE_FILE) or PLACEHOLDER.search(name[:200]):
            continue
        if before in _BEFORE_A_TOKEN and to_come and (before == "t" or not name.isalpha()):
            is_token = place == 2 or len(name) > 5
        elif _IDENTIFIER.fullmatch(name):
            is_files_hash = len(name) == 64 and to_come <= 1 and segments[-1] != "simple"
            is_token = not (is_files_hash or _BEFORE_A_HASH.fullmatch(before))
        else:
            # An archive is often named after its commit.
            rest = name if to_come else re.sub(r"\b[0-9a-f]{7,}\b", "", name[:200])
            is_token = looks_random(unquote(rest)) or bool(
                to_come and _SAYS_SO.fullmatch(name[:200])
            )
        if is_token:
            yield place, name
