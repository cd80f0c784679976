"""The compatibility table as the docs show it."""

from collections.abc import Sequence

from jaxlock.compatibility import Span, Table
from scripts.docs.figures import table


def _libraries(tables: Sequence[Table]) -> list[str]:
    return [*dict.fromkeys(name for each in tables for name in each.libraries)]


def ranges(tables: Sequence[Table]) -> str:
    def cell(span: Span | None) -> str:
        if not span:
            return ""
        return " to ".join(dict.fromkeys([span.oldest, span.newest])) + "+" * (not span.after)

    names = _libraries(tables)
    rows = ([t.line, *(cell(t.libraries.get(name)) for name in names)] for t in tables)
    return table(["jax", *names], rows)


def totals(tables: Sequence[Table]) -> str:
    spans = [span for each in tables for span in each.libraries.values()]
    if not spans:
        return "Not measured.\n"
    passed, failed = sum(len(s.passed) for s in spans), sum(len(s.failed) for s in spans)
    allowed = sum(version in s.declared for s in spans for version in s.failed)
    refused = sum(version not in s.declared for s in spans for version in s.passed)
    edge = sum(s.after in s.declared or s.before in s.declared for s in spans)
    ends = sum(len({s.oldest, s.newest} - {s.locked}) for s in spans)
    runs = sum(len(each.confirmations) for each in tables)
    return (
        f"Of {passed + failed} pairs that were run, {passed} passed and {failed} failed; "
        f"{sum(len(s.inferred) for s in spans)} more are inferred.\nThe metadata allows {allowed} "
        f"of those that failed, and forbids {refused} of those that passed.\nIn {edge} of the "
        f"{len(spans)} ranges, it allows the failing release just beyond an end.\n\n"
        f"Those that passed are the {len(spans)} releases of the lines themselves, {ends} other "
        f"ends that passed the whole suite in {runs} environments, and "
        f"{passed - len(spans) - ends} releases that passed only their library's own tests.\n\n"
        "Measured by `pixi run compatibility` on linux-64, "
        f"last on {max(t.date for t in tables)}.\n"
    )
