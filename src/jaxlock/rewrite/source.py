"""A parsed source text, the spans of its nodes, and the edits that are to be made in it."""

import ast
import bisect
import copy
import functools
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from jaxlock.api import guards, syntax
from jaxlock.api.edits import LINE_END, Edit, applied, line_starts, offset_in

_BLOCKS = ("body", "orelse", "finalbody")
#: The commonest statements, which have no block.
_SIMPLE = {ast.Assign, ast.Expr, ast.Return, ast.Assert, ast.Import, ast.ImportFrom}
_REST_OF_LINE = re.compile(r"[ \t\f]*(#[^\r\n]*)?(\r\n|\r|\n|\Z)")
_COMMA = re.compile(r"[ \t]*,[ \t]*")


class CannotEdit(Exception):
    """A rule cannot handle the way that a use is written. The message gives the reason."""


class Source:
    def __init__(self, text: str) -> None:
        """Parse the text, or raise SyntaxError."""
        self.text, self.tree, self._edits = text, syntax.parse(text, exact=True), list[Edit]()
        self._is_ascii = text.isascii()
        self._valid: set[str] = set()
        """The edited statements that are known to parse."""
        self.is_assigned = functools.cache(self._is_assigned)

    def unedited(self) -> "Source":
        """Return the same text and tree with no edits."""
        other = copy.copy(self)
        other._edits = []
        return other

    @functools.cached_property
    def starts(self) -> list[int]:
        return line_starts(self.text)

    @functools.cached_property
    def newline(self) -> str:
        return found[0] if (found := LINE_END.search(self.text)) else "\n"

    def line_start(self, number: int) -> int:
        return self.starts[number - 1] if number <= len(self.starts) else len(self.text)

    def _offset(self, line: int, column: int) -> int:
        start = self.line_start(line)
        return start + column if self._is_ascii else offset_in(self.text, start, column)

    def start(self, node: Any) -> int:
        return self._offset(node.lineno, node.col_offset)

    def end(self, node: Any) -> int:
        return self._offset(node.end_lineno, node.end_col_offset)

    def text_of(self, node: ast.AST) -> str:
        return self.text[self.start(node) : self.end(node)]

    def require_placed(self, name: ast.expr) -> None:
        """Raise unless a dotted name is where Python says, with no comment inside it."""
        dotted = ".".join(map(guards.last_name, reversed(guards.chain(name))))
        written = self.text_of(name)
        if written != dotted and re.sub(r"[\s\\()]", "", written) != dotted:
            raise CannotEdit("A comment stands between the parts of its dotted name.")

    def replace(self, start: int, end: int, text: str) -> None:
        self._edits.append(Edit(start, end, text))

    def edits(self) -> list[Edit]:
        """Return the edits in order, without those inside a span that another replaces."""
        kept: list[Edit] = []
        for edit in sorted(self._edits, key=lambda x: (x.start, x.start != x.end, -x.end)):
            if not kept or edit.start >= kept[-1].end:
                kept.append(edit)
        return kept

    def require_valid(self, edits: Sequence[Edit]) -> None:
        """Raise SyntaxError if these edits break the text. Only what they touch is parsed again."""
        pairs = itertools.pairwise(self.tree.body)
        lasts = (a.end_lineno or 0 for a, b in pairs if a.end_lineno != b.lineno)
        starts = [0, *(self.line_start(last + 1) for last in lasts), len(self.text) + 1]

        def statement(edit: Edit) -> int:
            """Return the position of an edit's statement. New lines belong to the one above."""
            return bisect.bisect(starts, max(edit.start - (edit.start == edit.end), 0)) - 1

        for position, own in itertools.groupby(edits, statement):
            start, end = starts[position : position + 2]
            moved = (Edit(x.start - start, x.end - start, x.text) for x in own)
            if (edited := applied(self.text[start:end], moved)) in self._valid:
                continue
            syntax.parse(edited)
            if _needs_newer_python(edited, self.text[start:end]):
                raise SyntaxError("a quote inside an f-string needs Python 3.12")
            self._valid.add(edited)

    def indent(self, node: Any) -> str | None:
        """Return the white space before a node, or None if it shares a line with other code."""
        before = self.text[self.line_start(node.lineno) : self.start(node)]
        continued = self.text.endswith(("\\\n", "\\\r\n"), 0, self.line_start(node.lineno))
        alone = not (before.strip() or continued) and _REST_OF_LINE.match(self.text, self.end(node))
        return before if alone else None

    @functools.cached_property
    def indent_unit(self) -> str:
        bodies = (getattr(each, "body", None) for each in self.tree.body)
        starts = (self.text[self.line_start(x[0].lineno) : self.start(x[0])] for x in bodies if x)
        return next((each for each in starts if each.isspace()), "    ")

    def insert_lines(self, after: Any, lines: Sequence[str]) -> None:
        """Insert whole lines below a statement that ends its line."""
        self._edits.append(self.lines_below(after, lines))

    def lines_below(self, after: Any, lines: Sequence[str]) -> Edit:
        position, text = self.line_start(after.end_lineno + 1), self.newline.join(lines)
        is_ended = after.end_lineno < len(self.starts)
        return Edit(position, position, text + self.newline if is_ended else self.newline + text)

    def statements(self) -> Iterator[ast.stmt]:
        return (each for block in self._every_block for each in block)

    def block_of(self, statement: ast.stmt) -> list[ast.stmt]:
        return self._blocks[id(statement)]

    @functools.cached_property
    def _blocks(self) -> dict[int, list[ast.stmt]]:
        return {id(each): block for block in self._every_block for each in block}

    @functools.cached_property
    def _every_block(self) -> list[list[ast.stmt]]:
        return [*_blocks_in(self.tree)]

    @functools.cached_property
    def expression_statements(self) -> dict[ast.expr, ast.stmt]:
        """By its expression, each statement that is one expression and nothing else."""
        return {each.value: each for each in self.statements() if isinstance(each, ast.Expr)}

    def remove_statements(self, statements: Collection[ast.stmt]) -> None:
        """Remove statements but keep their comments. A block that would be empty gets `pass`."""
        gone = {*map(id, statements)}
        for each in statements:
            block, start, end = self.block_of(each), self.start(each), self.end(each)
            empties = each is block[0] and gone.issuperset(map(id, block))
            rest = _REST_OF_LINE.match(self.text, end)
            if not rest or self.indent(each) is None or (empties and block is not self.tree.body):
                self.replace(start, end, "pass")
            elif comments := self.comments(start, rest.end()):
                separator = f"{self.newline}{self.indent(each)}"
                self.replace(start, rest.start(2), separator.join(comments))
            else:
                self.replace(self.line_start(each.lineno), rest.end(), "")

    def comments(self, start: int, end: int) -> list[str]:
        """Return the comments in a span, which must have no string with a `#` in it."""
        return re.findall(r"#[^\r\n]*", self.text[start:end])

    def remove_items(self, items: Sequence[Any], gone: Collection[Any], bracketed: bool) -> None:
        """Remove some names of an import, or some keywords of a call, with their commas."""
        waiting = [each for each in items if each in gone]
        if waiting[-1] is items[-1] and not _COMMA.match(self.text, self.end(items[-1])):
            kept = [position for position, each in enumerate(items) if each not in gone]
            tail = items[kept[-1] + 1 if kept else 0 :]
            before, end = self.start(tail[0]) - 1, self.end(tail[-1])
            while self.text[before] in "\\ \t\r\n":
                before -= 1
            if self.text[before] == "," and not self.comments(self.line_start_at(before), end):
                self.replace(before, end, "")
                waiting = waiting[: -len(tail)]
        for each in waiting:
            start, comma = self.start(each), _COMMA.match(self.text, self.end(each))
            end, line = comma.end() if comma else self.end(each), self.line_start(each.lineno)
            rest = _REST_OF_LINE.match(self.text, end)
            if bracketed and rest and not rest[1] and not self.text[line:start].strip():
                start, end = line, rest.end()
            self.replace(start, end, "")

    def line_start_at(self, offset: int) -> int:
        return self.starts[bisect.bisect(self.starts, offset) - 1]

    def _is_assigned(self, name: str) -> bool:
        """Whether anything but an import binds this name, in any scope."""
        # Only the statements with a word that could bind it are worth walking.
        bare = rf"{name}(?<![\w.\"'`]{name})(?<!import {name})(?<!from {name})\b(?![.(])"
        patterns = bare, rf"def\s+{name}\b", rf"class\s+{name}\b"
        found = (each for pattern in patterns for each in re.finditer(pattern, self.text))
        lines = (bisect.bisect(self.starts, each.start()) for each in found)
        body, ends = self.tree.body, [each.end_lineno or 0 for each in self.tree.body]
        places = {bisect.bisect_left(ends, line) for line in lines} - {len(body)}
        others = (body[x] for x in places if not isinstance(body[x], ast.Import | ast.ImportFrom))
        nodes = (node for statement in others for node in ast.walk(statement))
        return any(_binds(node) == name for node in nodes)


def _needs_newer_python(edited: str, text: str) -> bool:
    if all(edited.count(mark) == text.count(mark) for mark in "'\""):
        return False
    new, old = (max((x.minor for x in syntax.features(each)), default=0) for each in (edited, text))
    return new > old


def _blocks_in(tree: ast.Module) -> Iterator[list[ast.stmt]]:
    waiting: list[Any] = [tree]
    for node in waiting:
        if type(node) in _SIMPLE:
            continue
        waiting += getattr(node, "handlers", ())
        waiting += getattr(node, "cases", ())
        for block in filter(None, (getattr(node, name, None) for name in _BLOCKS)):
            yield block
            waiting += block


def _binds(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias | ast.keyword):
        return None
    return getattr(node, "arg", None) or getattr(node, "name", None)
