"""Writes, reads and applies unified diffs of the text files in a wheel.

Line ends are no part of a diff: a patched file keeps its own. So a diff means the same after git
has converted its line ends, and fits a wheel that was built on Windows too.
"""

import codecs
import difflib
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_NO_FILE = "/dev/null"
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
#: What git writes between two files. None of it changes a file's content.
_OF_GIT = ("diff ", "index ", "new file mode 100644")


class DiffError(ValueError):
    """A diff is malformed, or does not fit its file."""


class Hunk(NamedTuple):
    place: int
    """The number of its first line in the diff."""
    start: int
    """Where its old lines begin in the file, counted from 0."""
    rows: list[str]
    """Each starts with a space, a minus or a plus."""


class FileDiff(NamedTuple):
    path: str
    is_new: bool
    hunks: list[Hunk]


def _lines(content: bytes) -> list[str]:
    return [line.decode() for line in content.removeprefix(codecs.BOM_UTF8).splitlines()]


def between(path: str, old: bytes | None, new: bytes) -> str:
    """Return the diff of one UTF-8 file. `old` is None if the file is new."""
    before = _NO_FILE if old is None else f"a/{path}"
    rows = difflib.unified_diff(_lines(old or b""), _lines(new), before, f"b/{path}", lineterm="")
    return "".join(f"{row}\n" for row in rows)


def parse(text: str) -> list[FileDiff]:
    """Return the changes of each file. Any text before the first file is a comment."""
    rows = text.removesuffix("\n").split("\n")
    starts = [
        at
        for at, (one, two, three) in enumerate(zip(rows, rows[1:], rows[2:], strict=False))
        if one.startswith("--- ") and two.startswith("+++ ") and three.startswith("@@")
    ]
    comment = rows[: starts[0]] if starts else rows
    for number, row in enumerate(comment, 1):
        if row.startswith(("@@", "+++ ", "<<<<<<<")) or (not starts and row.strip()[:1] not in "#"):
            raise DiffError(f"line {number} is not part of a unified diff")
    found = [_file(rows, *span) for span in itertools.pairwise([*starts, len(rows)])]
    if len({each.path.lower() for each in found}) < len(found):
        raise DiffError("it names one file twice")
    return found


def _file(rows: Sequence[str], start: int, end: int) -> FileDiff:
    old, new = (row[4:].partition("\t")[0].rstrip() for row in rows[start : start + 2])
    if not new.startswith("b/") or old not in (_NO_FILE, f"a/{new[2:]}"):
        message = "must name one file as a/PATH and b/PATH. No file can be renamed or deleted"
        raise DiffError(f"lines {start + 1} and {start + 2} {message}")
    while rows[end - 1].startswith(_OF_GIT):
        end -= 1
    heads = [at for at in range(start + 2, end) if rows[at].startswith("@@")]
    hunks = [_hunk(rows, *span) for span in itertools.pairwise([*heads, end])]
    return FileDiff(new[2:], old == _NO_FILE, hunks)


def _hunk(rows: Sequence[str], start: int, end: int) -> Hunk:
    if not (head := _HUNK.match(rows[start])):
        raise DiffError(f"line {start + 1} is not the header of a hunk")
    body = []
    for at in range(start + 1, end):
        if rows[at][:1] not in " -+\\":
            raise DiffError(f"line {at + 1} starts with neither a space, a minus nor a plus")
        if not rows[at].startswith("\\"):
            body.append(rows[at] or " ")  # editors strip the space of a blank line
    stated = [int(head[2] or 1), int(head[4] or 1)]
    while body[-1:] == [" "] and len(_side(body, "-")) > stated[0]:
        body.pop()
    old, new = (len(_side(body, sign)) for sign in "-+")
    if [old, new] != stated:
        raise DiffError(
            f"the hunk at line {start + 1} is cut short or miscounted. If its lines are right, "
            f"its header must be @@ -{head[1]},{old} +{head[3]},{new} @@"
        )
    return Hunk(start + 1, int(head[1]) - bool(old), body)


def _side(rows: Sequence[str], sign: str) -> list[str]:
    return [row[1:] for row in rows if row[0] in (" ", sign)]


def count_edits(text: str) -> int:
    """Return the number of places that a diff changes. Adjacent lines count as one."""
    signs = ("".join(row[0] for row in hunk.rows) for each in parse(text) for hunk in each.hunks)
    return sum(len(each.split()) for each in signs)


def apply(change: FileDiff, content: bytes) -> bytes:
    """Return a file with its hunks applied. A hunk may have moved, but its lines must be exact."""
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    lines = content.removeprefix(mark).splitlines(keepends=True)
    newline = found[0] if (found := re.search(rb"\r\n|\r|\n", content)) else b"\n"
    bare, result, position = [line.rstrip(b"\r\n") for line in lines], list[bytes](), 0
    for hunk in change.hunks:
        places = [*_places(hunk, bare, position)]
        if hunk.start not in places and len(places) != 1:
            raise DiffError(f"the hunk at line {hunk.place} does not fit {change.path}")
        start = hunk.start if hunk.start in places else places[0]
        result += lines[position:start]
        position = start
        for row in hunk.rows:
            if row[0] != "-":
                result.append(lines[position] if row[0] == " " else row[1:].encode() + newline)
            position += row[0] != "+"
    result += lines[position:]
    ended = (x if x.endswith((b"\n", b"\r")) else x + newline for x in result[:-1])
    return b"".join([mark, *ended, *result[-1:]])


def _places(hunk: Hunk, lines: list[bytes], first: int) -> Iterator[int]:
    old = [line.encode() for line in _side(hunk.rows, "-")]
    starts = range(first, len(lines) - len(old) + 1)
    return (at for at in starts if lines[at : at + len(old)] == old)
