"""Finds the flags in a Python program's strings, with the variable or key that each goes to."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence

from jaxlock.api import syntax, tokens
from jaxlock.api.edits import Edit, line_starts, offset_in
from jaxlock.migrate.flags import in_scripts
from jaxlock.migrate.flags.value import (
    APPENDS_UNSPACED,
    FLAG,
    Flag,
    Value,
    bares_a_word,
    merged,
    own_lines,
)

_BLANK = r"(?:\s|\\[nt]|\\(?=[\r\n]))"
_BLANKS = re.compile(f"{_BLANK}*")
_LAST_BLANKS = re.compile(rf"{_BLANK}*\Z")
#: A string with one of these is a command, or a script that the program writes.
_COMMAND = re.compile(r"\b[A-Z_]*(?:XLA_FLAGS|LIBTPU_INIT_ARGS)=")
#: The strings that these calls are given are shown or searched for, and set nothing.
_ONLY_READS = re.compile(
    r"print|debug|info|warn(ing)?|error|exception|exit|echo|replace|(starts|ends)with|find|count"
    r"|remove(prefix|suffix)?|discard|sub|search|match|findall|split|assert\w+"
)
_ADDS = ("append", "extend", "add", "insert")
_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]*_(?:FLAGS|ARGS)")
_POSITIONAL = re.compile(r"\{\d*(?:[:!][^{}]*)?\}|%[^(]")
_NEED_NO_BRACKETS = ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.JoinedStr


class Program:
    """The values of a program that parses."""

    def __init__(self, text: str) -> None:
        self.text, self._lines = text, line_starts(text)
        self.values: list[Value] = []
        self.keys: list[tuple[int, str]] = []
        """The keys of dictionaries that look like a flag's name, each after its offset."""
        self.parents: dict[ast.AST, ast.AST] = {}
        self.appends_unspaced = bool(APPENDS_UNSPACED.search(text))
        waiting: list[tuple[ast.AST, PythonValue | None, str]] = [(syntax.parse(text), None, "")]
        while waiting:
            waiting += self._visit(*waiting.pop())

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        start = offset_in(self.text, self._lines[node.lineno - 1], node.col_offset)
        last = self._lines[(node.end_lineno or node.lineno) - 1]
        return start, offset_in(self.text, last, node.end_col_offset or 0)

    def _visit(
        self, node: ast.AST, value: "PythonValue | None", function: str
    ) -> Iterator[tuple[ast.AST, "PythonValue | None", str]]:
        """Add a node to the value that it is a part of, and yield the children to visit."""
        if _is_string(node) and isinstance(node, ast.expr):
            self._read_string(node, value or self._value("", node))
        if value and (name := _name_of(node)):
            value.names.add(name)
        function = node.name if isinstance(node, ast.FunctionDef) else function
        owners = dict(_owners(node, function))
        for child in _children(node):
            self.parents[child] = node
            if child in owners and isinstance(child, ast.expr):
                own = self._value(owners[child], child)
                if value:
                    value.names.add(own.owner)
                yield child, own, function
            else:
                yield child, value, function
        for key in node.keys if isinstance(node, ast.Dict) else ():
            if key and (text := _text_of(key)).startswith("xla_"):
                self.keys.append((self.span(key)[0], text))

    def _value(self, owner: str, node: ast.expr) -> "PythonValue":
        self.values.append(value := PythonValue(self, owner, node))
        return value

    def _read_string(self, node: ast.expr, value: "PythonValue") -> None:
        start, end = self.span(node)
        source = self.text[start:end]
        if "--xla_" not in source:
            value.has_blanks |= bool(re.search(r"""["'}]\s+["'{]""", source))
            return
        found = tokens.split(f"({source})")[0].inner
        pieces = [
            each._replace(start=each.start + start - 1, end=each.end + start - 1) for each in found
        ]
        if _COMMAND.search(source):
            for piece in pieces:
                self.values += in_scripts.values(self.text, *_body(piece))
        else:
            value.add(node, pieces)


def _is_string(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or bool(_text_of(node))


def _text_of(node: ast.AST | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _name_of(node: ast.AST) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(_, name):
            return name
        case ast.Subscript(container, key):
            return _text_of(key) or _name_of(container)
        case ast.Call(_, [key, *_]) if _VARIABLE.fullmatch(_text_of(key)):
            return _text_of(key)
    return ""


def _children(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the children whose strings may end up in a variable."""
    match node:
        case ast.JoinedStr(parts):
            fields = (each.value for each in parts if isinstance(each, ast.FormattedValue))
            yield from (x for field in fields for x in ast.walk(field) if _name_of(x))
        case (
            ast.Expr(ast.Constant() | ast.JoinedStr()) | ast.Compare() | ast.Assert() | ast.Raise()
        ):
            pass
        case ast.keyword("help"):
            pass
        case ast.Call(function, arguments) if _ONLY_READS.fullmatch(_name_of(function)):
            yield from (function, *(arguments[1:] if _name_of(function) == "replace" else ()))
        case _:
            yield from ast.iter_child_nodes(node)


def _owners(node: ast.AST, function: str) -> Iterator[tuple[ast.AST | None, str]]:
    """Yield each child that is assigned to something, with the name of that."""
    match node:
        case ast.Assign(targets, value):
            yield value, max(map(_name_of, targets), key=lambda x: bool(_VARIABLE.fullmatch(x)))
        case ast.AugAssign(target, _, value) | ast.AnnAssign(target, _, value):
            yield value, _name_of(target)
        case ast.For(target, value) | ast.comprehension(target, value):
            yield value, _name_of(target)
        case ast.Return(value):
            yield value, function
        case ast.keyword(name, value) if name and _VARIABLE.fullmatch(name):
            yield value, name
        case ast.Dict(keys, values):
            yield from (
                (x, _text_of(key)) for key, x in zip(keys, values, strict=True) if _text_of(key)
            )
        case ast.Call(_, [key, value]) | ast.Tuple([key, value]) if _VARIABLE.fullmatch(
            _text_of(key)
        ):
            yield value, _text_of(key)
        case ast.Call(ast.Attribute(target, method), [*_, value]) if method in _ADDS:
            yield value, _name_of(target)


def _body(piece: tokens.Token) -> tuple[int, int]:
    """Return the span of what lies between a string's quotes."""
    return piece.start + len(piece.text), piece.end - len(piece.text) + len(piece.prefix)


def _blanks_around(text: str, start: int, end: int, body: tuple[int, int]) -> tuple[int, int]:
    before, after = _LAST_BLANKS.search(text, body[0], start), _BLANKS.match(text, end, body[1])
    return before.start() if before else start, after.end() if after else end


class PythonValue:
    def __init__(self, program: Program, owner: str, node: ast.expr) -> None:
        self.program, self.text, self.owner, self.node = program, program.text, owner, node
        self.start = program.span(node)[0]
        self.names: set[str] = set()
        self.flags: list[Flag] = []
        self.has_blanks = False
        """Whether one of its strings with no flag is a separator."""
        self._strings: dict[ast.expr, Sequence[tokens.Token]] = {}
        """Its strings that have flags, each with the pieces that it is written in."""

    def add(self, node: ast.expr, pieces: Sequence[tokens.Token]) -> None:
        self._strings[node] = pieces
        for piece, following in zip(pieces, [*pieces[1:], None], strict=True):
            start, end = _body(piece)
            for found in FLAG.finditer(self.text, start, end):
                if found.end() < end:
                    goes_on = self.text[found.end()] in "{%"
                elif following:
                    goes_on = bool(re.match(r"[^\s\\\"'-]", self.text[_body(following)[0]]))
                else:
                    goes_on = found[0].endswith(("=", "_")) and bool(self._sum_after(node))
                self.flags.append(Flag(*found.span(), found[0], not goes_on))

    def _sum_after(self, node: ast.expr) -> ast.BinOp | None:
        """Return the sum that adds something to the end of a string."""
        parent = self.program.parents.get(node)
        if not isinstance(parent, ast.BinOp) or not isinstance(parent.op, ast.Add):
            return None
        return parent if parent.left is node else self._sum_after(parent)

    def removal(self, gone: Collection[Flag]) -> list[Edit] | None:
        if bares_a_word(self.text, sorted(self.flags), gone):
            return None
        edits: list[Edit] = []
        for node, pieces in self._strings.items():
            own = [flag for flag in gone if pieces[0].start <= flag.start < pieces[-1].end]
            for flag in own:
                operand = self._operand_of(flag, node, pieces[-1])
                if operand is None or _POSITIONAL.search(flag.text):
                    return None
                edits += operand
            edits += self._without(node, pieces, own) if own else []
        return merged(edits)

    def _operand_of(self, flag: Flag, node: ast.expr, last: tokens.Token) -> list[Edit] | None:
        """Return the removal of a value that is added to a flag, as in `"--flag=" + str(n)`."""
        if flag.is_whole:
            return []
        total = self._sum_after(node)
        if not total or flag.end != _body(last)[1] or not flag.text.endswith("="):
            return None
        start, end = self.program.span(total.right)
        is_plain = self.text[last.end : start].strip() == "+" and not _is_string(total.right)
        return [Edit(last.end, end, "")] if is_plain else None

    def _without(
        self, node: ast.expr, pieces: Sequence[tokens.Token], gone: Sequence[Flag]
    ) -> list[Edit]:
        """Return the edits of one string. What they leave empty goes too, where that is simple."""
        edits = {piece.start: self._within(piece, gone) for piece in pieces}
        empty = [x for x in pieces if edits[x.start] == [Edit(*_body(x), "")]]
        if len(empty) == len(pieces):
            if whole := self._without_element(node) or self._without_statement(node):
                return [whole]
            empty = empty[1:]
        for piece in empty:
            place = pieces.index(piece)
            if any(each not in empty for each in pieces[:place]):
                joined = Edit(pieces[place - 1].end, piece.end, "")
            else:
                joined = Edit(piece.start, pieces[place + 1].start, "")
            if "#" in self.text[joined.start : joined.end]:
                rest = self.text[piece.end : piece.end + 80]
                alone = Edit(piece.start, piece.end + len(rest) - len(rest.lstrip(" ")), "")
                joined = own_lines(self.text, piece.start, piece.end, has_commas=False) or alone
            edits[piece.start] = [joined]
        return [edit for each in edits.values() for edit in each]

    def _within(self, piece: tokens.Token, gone: Sequence[Flag]) -> list[Edit]:
        """Return the removal of flags from one piece, each with the blank on one side of it."""
        body, runs = _body(piece), list[Edit]()
        for flag in sorted(each for each in gone if body[0] <= each.start < body[1]):
            is_next = runs and _BLANKS.fullmatch(self.text, runs[-1].end, flag.start)
            runs.append(Edit(runs.pop().start if is_next else flag.start, flag.end, ""))
        edits = []
        for start, end, _ in runs:
            before, after = _blanks_around(self.text, start, end, body)
            if after < body[1]:
                edits.append(Edit(start, after, ""))
            elif before > body[0]:
                edits.append(Edit(before, end, "") if before < start else Edit(start, after, ""))
            else:
                is_separator = before < start and end < after and self._may_separate(piece)
                edits.append(Edit(*body, " " * is_separator))
        return edits

    def _may_separate(self, piece: tokens.Token) -> bool:
        """Whether something that does not begin with a blank may follow a piece."""
        rest = self.text[piece.end : self.program.span(self.node)[1]]
        follows = re.match(
            r"""(?:\s|\\|#.*)*(?:\+\s*)?(?:[frFR]*["']+[^\s"']|(?![frFR]*["'])\w)""", rest
        )
        return bool(follows) or self.program.appends_unspaced

    def _without_element(self, node: ast.expr) -> Edit | None:
        """Return the removal of a string from a list. A tuple needs a comma after its last."""
        parent = self.program.parents.get(node)
        if node is self.node or not isinstance(parent, ast.List | ast.Tuple):
            return None
        (start, end), comma = self.program.span(node), re.compile(r" *, *")
        if isinstance(parent, ast.Tuple):
            is_bracketed = self.text[self.program.span(parent)[0]] == "("
            if not (is_bracketed and comma.match(self.text, self.program.span(parent.elts[-1])[1])):
                return None
        after = comma.match(self.text, end)
        if not after and not re.compile(r"(?:\s|#.*)*\]").match(self.text, end):
            return None
        if lines := own_lines(self.text, start, end):
            return lines
        before = re.compile(r", *\Z").search(self.text, max(start - 9, 0), start)
        return Edit(
            before.start() if before and not after else start, after.end() if after else end, ""
        )

    def _without_statement(self, node: ast.expr) -> Edit | None:
        """Return the removal of a statement that only appends a string, if its block has more."""
        parent = self.program.parents.get(node)
        is_call = isinstance(parent, ast.Call) and _name_of(parent.func) == "append"
        statement = self.program.parents.get(parent) if parent and is_call else parent
        if not isinstance(statement, ast.Expr if is_call else ast.AugAssign):
            return None
        fields = (value for _, value in ast.iter_fields(self.program.parents[statement]))
        block = next(each for each in fields if isinstance(each, list) and statement in each)
        # The first statement stays unless another has no flag, since every other may go.
        has_more = any("--xla_" not in self.text[slice(*self.program.span(x))] for x in block)
        is_spare = has_more or statement is not block[0]
        return own_lines(self.text, *self.program.span(statement)) if is_spare else None

    def stripping(self, gone: Collection[Flag], emptied: Collection[str]) -> list[Edit] | None:
        if len(gone) < len(self.flags) or not (gone or self.names & {*emptied}):
            return []
        removed = self.removal(gone) or []
        start, end = self.program.span(self.node)
        if any(edit.start <= start and end <= edit.end for edit in removed):
            return []
        # Another variable may be blank too, since only this one is ever stripped.
        others = self.names & {*emptied} - {self.owner}
        if self.program.appends_unspaced or not (
            self.has_blanks or others or self._keeps_a_blank(removed)
        ):
            return []
        is_added = isinstance(self.program.parents[self.node], ast.AugAssign)
        call = ".rstrip()" if is_added else ".strip()"
        if isinstance(self.node, _NEED_NO_BRACKETS | ast.Constant):
            return [Edit(end, end, call)]
        return [Edit(start, start, "("), Edit(end, end, f"){call}")]

    def _keeps_a_blank(self, removed: Sequence[Edit]) -> bool:
        """Whether a string that loses its flags still has a blank outside its fields."""
        for start, end in (_body(piece) for pieces in self._strings.values() for piece in pieces):
            inside = (x for x in removed if x.start < end and start < x.end)
            left = ""
            for edit in inside:
                left += self.text[start : edit.start] + edit.text
                start = edit.end
            if re.search(_BLANK, re.sub(r"\{[^{}]*\}", "", left + self.text[start:end])):
                return True
        return False
