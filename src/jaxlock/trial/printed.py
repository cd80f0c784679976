"""Splits what a trial printed into lines of words and numbers, for `comparison`."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from jaxlock.trial.result import ENVIRONMENT, Run

_NUMBER = re.compile(
    r"(?<![\w.])(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?|[-+]?\b(?:nan|inf)\b)", re.I
)
#: Text that is never a result, and that changes with the release or with the time.
_NO_RESULT = re.compile(
    "|".join(
        (
            r"^[IWEF]\d{4} [\d:.]+ +\d+ \S+\]",  # the start of a row of absl's log
            r"\b\d{4}-\d\d-\d\d(?:[T_]\d\d[\d:.-]*)?",
            r"\b\d{1,2}:\d\d:\d\d(?:\.\d+|,\d{3}(?=\s|\]|$))?",
            r"(?<![\w.])v?\d+(?:\.\d+){2,}\w*",  # a version
            r"(?<= at )0x[\da-f]+",
            r"(?<=\.py):\d+",  # the rewritten code has other line numbers
            rf"(?<={ENVIRONMENT}/lib/python)[\d.]+",
            r"\d{1,3}%\|[^|]{0,300}\|",  # tqdm's bar, and its times and rate
            r"(?<=\[)\d+:\d\d(?::\d\d)?(?:<[\d:?]+)?, +[\d.?]+ ?\w+/\w+",
        )
    )
)
#: Whole lines that XLA's C++ or pytest write about themselves.
_TOOL_OUTPUT = re.compile(
    r"^=+ warnings summary =+\n(?:(?!=+ |\d+ passed).*\n)*|, \d+ warnings?(?= in \d)"
    r"|^(?:platform \w+ -- Python |plugins: |WARNING: All log messages before absl::).*\n"
    r"|^(?:[IWEF]\d{4} [\d:.]+ +\d+|\d{4}-\d\d-\d\d [\d:.]+ [IWEF]) \S+\.(?:cc|h):\d+\].*\n",
    re.M,
)
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
#: JAX and NumPy have changed how they print these types.
_RESPELLED = (
    (re.compile(r"\b(?:Sharded)?DeviceArray\("), "Array("),
    (re.compile(r"\bnp\.(?:float|int|uint)\d+\(([^()]{1,40})\)"), r"\1"),
    (re.compile(r"\bnp\.(True|False)_"), r"\1"),
)
_FIELD = re.compile(r"[\[\](){}]|[^\s,;|\[\](){}]+")
#: These only say how to treat a number that has been seen to vary.
_UNIT = re.compile(
    r" ?(?:[nuµm]?s|secs?|seconds?|mins?|minutes?|\w+/(?:s|sec|it|step)|[KMG]i?B)\b(?![=:]| \d)"
)
_LABEL = re.compile(
    r"(?:(?<![a-z])(?:time|elapsed|took|wall|duration|eta|[sf]ps|throughput|pid|port|rss)"
    r"|per_sec(?:ond)?|/s(?:ec)?)(?: taken| elapsed| \(\w+\))?[ :='\"]{1,4}$",
    re.I,
)


class Number(NamedTuple):
    text: str
    field: int
    """The position, in its line's shape, of the word that holds it."""
    is_measure: bool
    """Whether it is written as a time, a rate or the like."""

    @property
    def is_whole(self) -> bool:
        return self.text.lstrip("-+").isdigit()

    @property
    def is_plain(self) -> bool:
        """Whether it has the form of a computed result."""
        return not (self.is_whole or self.is_measure or self.text[-1].isalpha())


class Line(NamedTuple):
    text: str
    shape: tuple[str | None, ...]
    """The stream, and then the words with # for each number. A word that is noise is None."""
    numbers: tuple[Number, ...]
    may_hide_a_result: bool = False
    """Whether a word that is noise is neither a path nor an identifier with digits."""

    def without(self, places: Collection[int]) -> "Line":
        shape = tuple(None if place in places else x for place, x in enumerate(self.shape))
        numbers = tuple(each for each in self.numbers if each.field not in places)
        is_prose = any(not re.search(r"[\d#/\\]", self.shape[place] or "") for place in places)
        return Line(self.text, shape, numbers, is_prose)


def lines_of(run: Run) -> Iterator[Line]:
    """Yield the lines of both streams, less those that libraries and tools wrote of themselves."""
    library_lines = {line.strip() for line in run.library_lines}
    for stream, text in (("stdout", run.stdout), ("stderr", run.stderr)):
        # A progress bar overwrites its line, as often as time allows.
        lines = (x.rstrip("\r").rpartition("\r")[2] for x in _COLOUR.sub("", text).split("\n"))
        text = _TOOL_OUTPUT.sub(
            "", "".join(f"{x}\n" for x in lines if x.strip() not in library_lines)
        )
        for pattern, replacement in _RESPELLED:
            text = pattern.sub(replacement, text)
        for line in _unwrapped(text.split("\n")):
            if len((parsed := _parsed(stream, line)).shape) > 1:
                yield parsed


def _unwrapped(lines: list[str]) -> Iterator[str]:
    """Join the lines of an array, which NumPy and JAX break by the width of their digits."""
    parts, depth = list[str](), 0
    for line in lines:
        if parts and not (depth > 0 and line.startswith(" ")):
            yield " ".join(parts)
            parts, depth = [], 0
        parts.append(line)
        depth += sum(map(line.count, "[(")) - sum(map(line.count, "])"))
    yield " ".join(parts)


def _parsed(stream: str, line: str) -> Line:
    text = _NO_RESULT.sub("~", line)
    shape, numbers = [stream], []
    for word in _FIELD.finditer(text):
        for found in _NUMBER.finditer(word[0]):
            start, end = word.start() + found.start(), word.start() + found.end()
            is_measure = _UNIT.match(text, end) or _LABEL.search(text[max(0, start - 30) : start])
            numbers.append(Number(found[0], len(shape), bool(is_measure)))
        # pytest fills its headings to the terminal's width.
        shape.append(re.sub(r"([=_-])\1{3,}", r"\1", _NUMBER.sub("#", word[0])))
    return Line(line.strip(), (*shape,), (*numbers,))
