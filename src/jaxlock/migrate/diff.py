"""A unified diff from edits that are known. difflib would search for them, in quadratic time."""

import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxlock.api.edits import Edit, applied, line_starts
from jaxlock.errors import redact
from jaxlock.project.save.text import lines_with_ends
from jaxlock.requirement import Location

_CONTEXT = 3
#: git and patch skip what stands before a file's header.
_MASKED = "# A changed line has a secret, which is hidden here, so only --write can apply this:\n"
_BARE = "# A line with a secret is left out, so `git apply` needs --unidiff-zero for this:\n"


class _Change(NamedTuple):
    first: int
    after: int
    """The old lines that go, counted from 0."""
    new: list[str]


def unified(name: Location, text: str, edits: Sequence[Edit], is_new: bool = False) -> str:
    """Return the diff with no secret. Its context ends before a line that has one."""
    is_code = bool(name.cell) or name.path.endswith((".py", ".pyi", ".pyw"))
    old, shown = lines_with_ends(text), lines_with_ends(redact(text, is_code=is_code))
    new = lines_with_ends(redact(applied(text, edits), is_code=is_code))

    def context(places: range) -> int:
        """Count the lines that can be shown, up to the first that cannot."""
        hidden = (n for n, x in enumerate(places) if not 0 <= x < len(old) or old[x] != shown[x])
        return next(hidden, len(places))

    hunks = list[list[_Change]]()
    for change in _changes(text, old, edits):
        gap = range(hunks[-1][-1].after if hunks else 0, change.first)
        if not hunks or len(gap) > 2 * _CONTEXT or context(gap) < len(gap):
            hunks.append([])
        hunks[-1].append(change)
    rows, shift, note = (
        ["--- /dev/null\n" if is_new else f"--- a/{name}\n", f"+++ b/{name}\n"],
        0,
        "",
    )
    for hunk in hunks:
        first, after = hunk[0].first, hunk[-1].after
        start = first - context(range(first - 1, first - 1 - _CONTEXT, -1))
        end = after + context(range(after, after + _CONTEXT))
        if end == after < len(old):  # git takes such a hunk to be at the end of the file
            note = note or _BARE
        growth = sum(len(each.new) - (each.after - each.first) for each in hunk)
        count = end - start
        rows.append(f"@@ -{_span(start, count)} +{_span(start + shift, count + growth)} @@\n")
        for each in hunk:
            gone = slice(each.first, each.after)
            come = new[each.first + shift : each.first + shift + len(each.new)]
            if (shown[gone], come) != (old[gone], each.new):
                note = _MASKED
            rows += (f" {line}" for line in old[start : each.first])
            rows += (*(f"-{line}" for line in shown[gone]), *(f"+{line}" for line in come))
            start, shift = each.after, shift + len(each.new) - (each.after - each.first)
        rows += (f" {line}" for line in old[start:end])
    unended = "\n\\ No newline at end of file\n"
    return note + "".join(row if row.endswith(("\n", "\r")) else row + unended for row in rows)


def _span(start: int, count: int) -> str:
    return f"{start + bool(count)},{count}"


def _changes(text: str, old: list[str], edits: Sequence[Edit]) -> Iterator[_Change]:
    """Yield each run of lines that edits touch, less the lines at its ends that stay."""
    if not old:
        yield _Change(0, 0, lines_with_ends(applied(text, edits)))
        return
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
        new = lines_with_ends(applied("".join(old[first:after]), own))
        while new and first < after and new[-1] == old[after - 1]:
            after -= 1
            new.pop()
        yield _Change(first, after, new)
