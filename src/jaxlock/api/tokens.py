"""Splits source into nested tokens, with the f-strings and t-strings of any version of Python.

The standard library's tokenizer knows only the strings of the Python that runs it.
"""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

_BLANK = r"(?:[ \t\f]|\\(?:\r\n?|\n)|#[^\r\n]*)*"
_TOKEN = re.compile(
    _BLANK + r"""(?:(?P<prefix>[bfrtuBFRTU]{0,2})(?P<quote>'{3}|"{3}|['"])"""
    r"|(?P<newline>\r\n?|\n)|(?P<other>\w+|\*\*|[=!<>]=|.|\Z))"
)
_CONVERSION = re.compile(r"(?:=(?:\s|#.*)*)?(?:!\w(?:\s|#.*)*)?")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_FIELD_ENDS = ("}", ":", "!", "=")


class Token(NamedTuple):
    text: str
    """A word, an operator, a line feed, an opening bracket, or a string's prefix and quote."""
    start: int
    end: int
    inner: Sequence["Token"] = ()
    """What a bracket holds, or the expression in each of a string's replacement fields."""

    @property
    def is_string(self) -> bool:
        return self.text.endswith(("'", '"'))

    @property
    def prefix(self) -> str:
        return self.text.rstrip("'\"").lower()


class Unclosed(Exception):
    """A string or bracket has no end. Has the offset where it begins."""


def split(source: str) -> list[Token]:
    """Return the tokens, without comments and without the line ends inside brackets."""
    return _until(source, 0, ("",))[0]


def _until(source: str, start: int, ends: Sequence[str]) -> tuple[list[Token], int]:
    """Return the tokens before the first of these ends, and the offset of that end."""
    tokens, position = list[Token](), start
    while found := _TOKEN.match(source, position):
        position, text = found.end(), found["other"]
        if found["quote"]:
            tokens.append(_string(source, found))
            position = tokens[-1].end
        elif found["newline"]:
            tokens += [Token("\n", *found.span("newline"))] if "" in ends else []
        elif text in ends:
            return tokens, found.start("other")
        elif text in _CLOSING:
            inner, end = _until(source, position, _CLOSING[text].split())
            tokens.append(Token(text, position - 1, position := end + 1, inner))
        elif text:
            tokens.append(Token(text, *found.span("other")))
        else:
            break
    raise Unclosed(start)


@functools.cache
def _stops(quote: str, has_fields: bool, is_raw: bool) -> re.Pattern[str]:
    """Return a pattern for all that is not plain text in such a string."""
    named = "" if is_raw else r"\\N\{[^}]*\}|"
    special = named + r"\\[^{}]|[{}]" if has_fields else r"\\."
    return re.compile(rf"\\\r\n|{special}|{quote}" + r"|[\r\n]" * (len(quote) == 1), re.DOTALL)


def _string(source: str, opening: re.Match[str]) -> Token:
    prefix, quote, start = opening["prefix"].lower(), opening["quote"], opening.start("prefix")
    stops = _stops(quote, "f" in prefix or "t" in prefix, "r" in prefix)
    fields, position, open_fields = list[Token](), opening.end(), 0
    while stop := stops.search(source, position):
        position = stop.end()
        if stop[0] == quote and not open_fields:
            return Token(source[start : opening.end()], start, position, fields)
        if stop[0] == "}" and open_fields:
            open_fields -= 1
        elif stop[0] in "{}" and not open_fields and source.startswith(stop[0], position):
            position += 1
        elif stop[0] == "{":
            inner, end = _until(source, position, _FIELD_ENDS)
            if not inner or not (conversion := _CONVERSION.match(source, end)):
                break
            fields.append(Token("(", position, end, inner))
            # Its format specification, which may have fields of its own, is read as text is.
            position, open_fields = conversion.end(), open_fields + 1
        elif not stop[0].startswith("\\"):
            break
    raise Unclosed(start)
