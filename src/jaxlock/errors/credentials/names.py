"""Judges whether the name of a variable, key, flag or header marks its value as a secret.

JAX programs are full of tokens and keys that are not secrets, so there are several levels.
"""

import enum
import functools
import re


class Secrecy(enum.IntEnum):
    NONE = 0
    IF_RANDOM = 1
    """As for `key` or `pad_token`: only a value that looks random is a secret."""
    TOKEN = 2
    PASSWORD = 3
    """The value may also be a short number, or have spaces."""


#: Every name of any secrecy has one of these, in lower case.
CUES = "token|secret|pass|pwd|key|auth|cred|cookie|sig|pat\\b"
_ABOUT_A_SECRET = re.compile(
    r"_(?:file|path|dir|name|url|uri|env|var|type|len|length|size|count|ids?|sock|stdin|helper)$"
    r"|^(?:no|is|has)_"
)
_PASSWORD = re.compile(
    r"pass(?:word|wd|phrase)|secret(?!ar|storage)|_pwd$|authorization$|cookie$"
    r"|(?:^|_)(?:db|user|admin|smtp|mail|proxy|ftp|ssh|sql)_?pass$"
)
_TOKEN = re.compile(
    r"token(?:_?(?:\d|value|str))?$|credentials?$|(?:^|_)(?:auth|pwd)$|_pat$"
    r"|(?:api|access|account|private|license|client|app|auth|encryption|signing|master|service"
    r"|subscription|storage|ssh|aws|openai|wandb|hf|kaggle)_?keys?$"
)
_MODEL_TOKEN = re.compile(
    r"(?:pad|padding|eos|bos|eot|sos|unk|sep|cls|class|mask|start|end|stop|next|last|first|prev|new"
    r"|current|special|image|input|output|target|per|tik|sub|max|num|^n)_?token$"
)
_MAYBE = re.compile(r"(?:^|_)(?:tokens?|key|pass|pat|sig|signature|creds)(?:_|$)|token$")


@functools.lru_cache(1024)
def secrecy(name: str) -> Secrecy:
    """Return how likely it is that a value with this name is a secret."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", name).lower().strip("_")
    if _ABOUT_A_SECRET.search(words) or name == "PWD":
        return Secrecy.NONE
    if _PASSWORD.search(words):
        return Secrecy.PASSWORD
    if _TOKEN.search(words) and not _MODEL_TOKEN.search(words):
        return Secrecy.TOKEN
    return Secrecy.IF_RANDOM if _MAYBE.search(words) else Secrecy.NONE
