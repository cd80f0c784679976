"""Recognises secrets by their form: tokens of well-known services, private keys and random text."""

import re

STARS = "***"
#: What stands for a secret, and is none: `${TOKEN}`, `{token}`, `<token>`, `%s` or our own stars.
PLACEHOLDER = re.compile(
    r"\$?\{\{[^{}]*\}\}|\$?\{(?:[A-Za-z_][\w.\[\]'\"()]*)?\}|\$[A-Z_]+|<[^<>]*>|%s|%\w+%|\*+|\.\.\."
)

_TOKEN = re.compile(
    r"""(?:(?<![A-Za-z0-9_-])|(?<=\\[nt])|(?<=\dm)|(?<=%[23]\w))(?:
      gh[pousr]_[A-Za-z0-9]{16,} | github_pat_\w{20,} | gl(?:pat|dt|rt|ptt|cbt)-[\w.-]{15,}\w
    | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{30,} | ya29\.[\w.-]{20,} | GOCSPX-[\w-]{20,}
    | pypi-Ag[\w-]{20,} | xox[a-z]-[\w-]{10,} | [sr]k_(?:live|test)_\w{16,} | dckr_pat_[\w-]{16,}
    | (?:hf|api_org|npm|gsk|r8)_[A-Za-z0-9]{20,} | wandb_v1_\w{20,} | dapi[0-9a-f]{32}
    | (?:sk|nvapi|xai)-(?:(?:proj|ant|or|svcacct)-[\w-]{16,}|[A-Za-z0-9]{20}[\w-]*)
    | AKCp[A-Za-z0-9]{40,} | SG\.[\w-]{20,}\.[\w-]{20,} | eyJ[\w-]{8,}(?:\.[\w-]*){0,4}
    )""",
    re.VERBOSE | re.ASCII,
)
_KEY_EDGE = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
#: A key's body, also where it is quoted, escaped or joined into one line.
_KEY_BODY = re.compile(r"(?:[\s\"',]|\\[nr]){0,200}(?:[A-Za-z0-9+/=]{16,}|[A-Za-z0-9+/]+=+)")
_LONGEST_KEY = 20_000
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_WORD = re.compile(r"(?i)(?=.*[aeiouy])(?!.*[^aeiouy]{5})[a-z]{3,}")


def stars_for(secret: str) -> str:
    """Return stars for each line of the secret, so that the text keeps its line numbers."""
    return re.sub(r"\S[^\r\n]*", STARS, secret)


def masked(text: str) -> str:
    """Return the text with stars for each well-known token and each private key."""
    return _TOKEN.sub(STARS, _keys_masked(text) if "PRIVATE KEY" in text else text)


def _keys_masked(text: str) -> str:
    """Mask each key, also one that has lost its beginning or its end."""
    edges, parts, done = [*_KEY_EDGE.finditer(text)], list[str](), 0
    for edge, following in zip(edges, [*edges[1:], None], strict=False):
        if edge[1] == "END":
            start = end = edge.start()
            for line in reversed(text[done:end].splitlines(keepends=True)):
                if start < end and not re.search(r"[A-Za-z0-9+/]{40}|=\s*$", line):
                    break
                start -= len(line)
            if not re.search(r"[A-Za-z0-9+/]{16}|=\s", text[start:end]):
                start = end
        elif following and following[1] == "END" and following.end() - edge.end() < _LONGEST_KEY:
            start, end = edge.end(), following.start()
        else:
            start = end = edge.end()
            while more := _KEY_BODY.match(text, end):
                end = more.end()
        parts += text[done:start], stars_for(text[start:end])
        done = end
    return "".join([*parts, text[done:]])


def looks_random(text: str) -> bool:
    """Whether it looks generated, unlike names such as `manylinux2014` or `Llama-2-7B-Chat`."""
    if len(text) < 12:
        return False
    return any(map(_is_scrambled, re.findall(r"[A-Za-z0-9]{8,}", text[:200])))


def _is_scrambled(run: str) -> bool:
    """Judge letters and digits by how often they alternate, and by how much can be pronounced."""
    pieces = _PIECE.findall(run)
    in_words = sum(len(piece) for piece in pieces if _WORD.fullmatch(piece)) / len(run)
    if sum(map(str.isalpha, run)) < 3:  # a date or a number
        return False
    if len(run) < 12:
        return run not in (run.lower(), run.upper()) and len(pieces) > 4 and in_words < 0.75
    numbers = sum(map(str.isdigit, pieces))
    is_choppy = len(pieces) >= max(4, len(run) / 4) and in_words < 0.75
    return is_choppy or (len(run) >= 16 and (in_words < 0.6 or numbers > 2))
