"""Draws the compatibility table: for each library and line, what works and what is declared."""

import itertools
from collections.abc import Iterator, Sequence
from html import escape

from packaging.version import Version

from jaxlock.compatibility import Span, Table

_LEFT, _WIDTH, _ROW, _HEAD, _AXIS = 64, 800, 17, 26, 30
# Blue and orange stay apart for readers who do not see red and green.
_STYLE = (
    "text{font:11px sans-serif;fill:#333}.title{font-size:14px;font-weight:bold}"
    ".works{fill:#9ecae1}.declared{fill:#999}.passed{fill:#08519c}.failed{fill:#e6550d}"
    ".locked{fill:#fff;stroke:#08519c;stroke-width:2}.grid{fill:#e8e8e8}"
)
_LEGEND = {
    "works": "works (inferred between marks)",
    "passed": "passes its own tests",
    "failed": "tested: fails",
    "locked": "the line's release",
    "declared": "allowed by the metadata",
}


def draw(tables: Sequence[Table]) -> str:
    """An SVG with a panel for each library, in which its releases are evenly spaced."""
    parts, top = [*_legend()], 34
    for library in dict.fromkeys(name for table in tables for name in table.libraries):
        spans = {t.line: t.libraries[library] for t in tables if library in t.libraries}
        parts += _panel(library, spans, top)
        top += _HEAD + _ROW * len(spans) + _AXIS
    width = _LEFT + _WIDTH + 30
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {top}" role="img">',
            "<title>The releases of each library that work with each JAX</title>",
            f"<style>{_STYLE}</style>",
            f'<rect width="{width}" height="{top}" fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )


def _box(kind: str, x: float, y: float, width: float, height: float) -> str:
    return f'<rect class="{kind}" x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}"/>'


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}"{attributes}>{escape(text)}</text>'


def _mark(kind: str, x: float, y: float) -> str:
    if kind == "locked":
        return f'<circle class="locked" cx="{x:.1f}" cy="{y + 4.5}" r="3.5"/>'
    return _box(kind, x - 1.5, y, 3, 9)


def _legend() -> Iterator[str]:
    x = _LEFT
    for kind, label in _LEGEND.items():
        if kind == "works":
            yield _box(kind, x, 12, 18, 9)
        else:
            yield _box(kind, x, 16, 18, 3) if kind == "declared" else _mark(kind, x + 14, 12)
        yield _text(x + 24, 21, label)
        x += 48 + 6 * len(label)


def _panel(library: str, spans: dict[str, Span], top: int) -> Iterator[str]:
    seen = {v for s in spans.values() for v in (*s.passed, *s.inferred, *s.failed, *s.declared)}
    releases = sorted(seen, key=Version)
    step = _WIDTH / len(releases)
    left = {version: _LEFT + step * number for number, version in enumerate(releases)}
    bottom = top + _HEAD + _ROW * len(spans)
    yield _text(8, top + 16, library, ' class="title"')
    for version in releases[:: -(-len(releases) // 16)]:
        yield _box("grid", left[version] + step / 2, top + _HEAD - 3, 1, bottom - top - _HEAD + 4)
        yield _text(left[version] + step / 2, bottom + 13, version, ' text-anchor="middle"')
    for number, (line, span) in enumerate(spans.items()):
        y = top + _HEAD + _ROW * number
        yield _text(_LEFT - 8, y + 10, line, ' text-anchor="end"')
        for declared, run in itertools.groupby(releases, span.declared.__contains__):
            versions = [*run]
            if declared:
                yield _box("declared", left[versions[0]], y + 10, step * len(versions), 3)
        yield _box("works", left[span.oldest], y, left[span.newest] + step - left[span.oldest], 9)
        marks = {**dict.fromkeys(span.passed, "passed"), **dict.fromkeys(span.failed, "failed")}
        marks.pop(span.locked)
        for version, kind in (*marks.items(), (span.locked, "locked")):
            yield _mark(kind, left[version] + step / 2, y)
