"""Reads text as people paste it, from a file or standard input, a block at a time."""

import codecs
import contextlib
import io
import itertools
import json
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from typing import IO

from jaxlock.errors import UsageError

LIMIT = 128 * 10**6
BLOCK = 2**18

_CONTROL = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f]")
# The escape character is often lost or spelled out on the way to a bug report.
_COLOUR = re.compile(
    r"\x1b\[[\d;?]{0,40}[A-Za-z]|\x1b\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)"
    r"|(?:\^\[|\\x1b|\\033|[\ufffd\u241b])?\[\d[\d;]{0,40}m(?![\w]*\])"
)
_MAYBE_COLOUR = re.compile(r"\[\d[\d;]{0,40}m")
#: VS Code's notebooks make a link of each path and line number in a traceback.
_LINK = re.compile(
    r"\[([^\[\]\n]{1,300})\]\((?:https://(?:file\+|vscode-)|vscode-|file:)[^)\s]{0,600}\)"
    r"|<a href=['\"][^>\n]{0,600}>([^<\n]{1,300})</a>"
)
_ESCAPED = ("\\u001b[", '\\n  File \\"')
_PLAIN = {"\r\n": "\n", "\r": "\n", "\0": "", "\xa0": " ", "\ufeff": "", "\u200b": ""}
_PLAIN |= dict.fromkeys(("\u2018", "\u2019", "&#39;", "&#x27;"), "'")
_PLAIN |= dict.fromkeys(("\u201c", "\u201d", "&quot;"), '"')


def blocks(path: str | None, limit: int = LIMIT) -> Iterator[str]:
    """Yield whole lines, in blocks of a bounded size. None and `-` are standard input."""
    name = path if path and path != "-" else "standard input"
    try:
        with _opened(path, limit, name) as file:
            start = file.read(BLOCK)
            data = itertools.chain([start], iter(lambda: file.read(BLOCK), b""))
            # Three bytes show only a byte order mark. NULs prove nothing in a log, and are dropped.
            text = lines(codecs.iterdecode(data, json.detect_encoding(start[:3]), "replace"))
            yield _unless_binary(next(text), name)
            yield from text
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}", "Check the path.") from None


def _unless_binary(block: str, name: str) -> str:
    """Refuse an archive or a screenshot, which shows by its many control characters."""
    if len(_CONTROL.findall(start := block[:8192])) > max(2, len(start) // 25):
        tip = "Give plain text: unpack an archive first, and copy the text out of a screenshot."
        raise UsageError(f"{name} is not text", tip)
    return block


def lines(pieces: Iterable[str]) -> Iterator[str]:
    """Join pieces into blocks that end where a line does, and clean them."""
    rest = ""
    for piece in pieces:
        rest += piece
        end = rest.rfind("\n") + 1 or (len(rest) if len(rest) > BLOCK else 0)
        if end:
            yield cleaned(rest[:end])
            rest = rest[end:]
    yield cleaned(rest + "\n")


def cleaned(text: str) -> str:
    if any(mark in text for mark in _ESCAPED):
        text = "\n".join(map(_unescaped, text.split("\n")))
    if "\x1b" in text or _MAYBE_COLOUR.search(text):
        text = _COLOUR.sub("", text)
    if "](" in text or "</a>" in text:
        text = _LINK.sub(lambda link: link[1] or link[2], text)
    for odd, plain in _PLAIN.items():
        text = text.replace(odd, plain)
    return text


def _unescaped(line: str) -> str:
    """Unescape a traceback inside JSON, as in a notebook's file or a structured log."""
    if not any(mark in line for mark in _ESCAPED):
        return line
    parts = line.split("\\\\")  # what follows an escaped backslash is no escape
    return "\\".join(
        part.replace("\\u001b", "\x1b").replace("\\n", "\n").replace('\\"', '"') for part in parts
    )


@contextlib.contextmanager
def _opened(path: str | None, limit: int, name: str) -> Iterator[IO[bytes]]:
    tip = "Give the part that matters, such as `tail -n 2000` of it."
    too_large = UsageError(f"{name} is larger than {limit // 10**6} MB", tip)
    with contextlib.ExitStack() as stack:
        if path and path != "-":
            file: IO[bytes] = stack.enter_context(open(path, "rb"))
        elif not sys.stdin:
            raise UsageError("standard input is closed", "Give a file.")
        else:
            file = sys.stdin.buffer
        about = os.fstat(file.fileno())
        if stat.S_ISREG(about.st_mode):
            if about.st_size > limit:
                raise too_large
            yield file
            return
        # A pipe is set aside first, so that one too long is refused before any work is done.
        copy: IO[bytes] = io.BytesIO()
        if len(data := file.read(BLOCK)) == BLOCK:
            import tempfile  # which is slow to import

            copy = stack.enter_context(tempfile.TemporaryFile())
        while data:
            copy.write(data)
            if copy.tell() > limit:
                raise too_large
            data = file.read(BLOCK)
        copy.seek(0)
        yield copy
