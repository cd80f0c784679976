"""Replacements in a text, by offset."""

import re
from collections.abc import Iterable
from typing import NamedTuple

LINE_END = re.compile(r"\r\n|\r|\n")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def applied(text: str, edits: Iterable[Edit]) -> str:
    """Return the text with these edits, which are in order and do not overlap."""
    pieces, position = list[str](), 0
    for edit in edits:
        pieces += text[position : edit.start], edit.text
        position = edit.end
    return "".join([*pieces, text[position:]])


def line_starts(text: str) -> list[int]:
    return [0, *map(re.Match.end, LINE_END.finditer(text))]


def offset_in(text: str, line_start: int, column: int) -> int:
    """Return the offset of a node's column, which Python counts in bytes."""
    before = text[line_start : line_start + column]
    if before.isascii():
        return line_start + column
    return line_start + len(before.encode()[:column].decode(errors="ignore"))
