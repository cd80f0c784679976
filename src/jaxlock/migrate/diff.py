"""A unified diff from edits that are known. difflib would search for them, in quadratic time."""

import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxlock.rewrite.source import Edit, applied, line_starts

_CONTEXT = 3


class _Change(NamedTuple):
    first: int
    after: int
    """The old lines that go, counted from 0."""
    new: list[str]


def unified(name: str, text: str, edits: Sequence[Edit]) -> str:
    old, hunks = _lines(text), list[list[_Change]]()
    for change in _changes(text, old, edits):
        if not hunks or change.first - hunks[-1][-1].after > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1].append(change)
    rows, shift = [f"--- a/{name}\n", f"+++ b/{name}\n"], 0
    for hunk in hunks:
        start, end = max(hunk[0].first - _CONTEXT, 0), min(hunk[-1].after + _CONTEXT, len(old))
        growth = sum(len(each.new) - (each.after - each.first) for each in hunk)
        count = end - start
        rows.append(f"@@ -{start + 1},{count} +{start + shift + 1},{count + growth} @@\n")
        for each in hunk:
            rows += (f" {line}" for line in old[start : each.first])
            rows += (f"-{line}" for line in old[each.first : each.after])
            rows += (f"+{line}" for line in each.new)
            start = each.after
        rows += (f" {line}" for line in old[start:end])
        shift += growth
    unended = "\n\\ No newline at end of file\n"
    return "".join(row if row.endswith(("\n", "\r")) else row + unended for row in rows)


def _lines(text: str) -> list[str]:
    starts = line_starts(text)
    return [*filter(None, (text[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)))]


def _changes(text: str, old: list[str], edits: Sequence[Edit]) -> Iterator[_Change]:
    """Yield each run of lines that edits touch, less the lines at its ends that stay."""
    starts = [*line_starts(text)[: len(old)], len(text) + 1]
    runs: list[tuple[int, int, list[Edit]]] = []
    for edit in edits:
        first, after = bisect.bisect(starts, edit.start) - 1, bisect.bisect(starts, edit.end)
        if runs and first <= runs[-1][1]:
            first, _, own = runs.pop()
        else:
            own = []
        own.append(Edit(edit.start - starts[first], edit.end - starts[first], edit.text))
        runs.append((first, after, own))
    for first, after, own in runs:
        new = _lines(applied("".join(old[first:after]), own))
        while new and first < after and new[-1] == old[after - 1]:
            after -= 1
            new.pop()
        yield _Change(first, after, new)
