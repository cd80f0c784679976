"""Edits the uses that a change of behaviour concerns, so that they give what they gave before."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from jaxlock.api import Symbol, guards
from jaxlock.measured.changes import Behaviour, Undo
from jaxlock.rewrite import behaviours, calls, templates
from jaxlock.rewrite.calls import Invocation
from jaxlock.rewrite.editing import Editing
from jaxlock.rewrite.source import CannotEdit
from jaxlock.rewrite.variables import Owner

_FLOAT_TYPE = re.compile(r"""([\w.]+\.)?['"]?b?float(_|\d*)['"]?""")
#: The functions of JAX and NumPy that give floats, whatever they are given.
_GIVING_FLOATS = re.compile(
    "(true_)?divide|mean|average|median|std|var|sqrt|exp(2|m1)?|log(2|10|1p)?|sin|cos|tanh?|arctan2"
    "|sigmoid|softmax|softplus|uniform|normal|norm"
)
#: Those that give floats if one of their arguments is.
_KEEPING_FLOATS = re.compile(
    "abs|clip|maximum|minimum|floor|ceil|trunc|round|multiply|add|subtract"
)
_GIVING_POSITIONS = ("argsort", "argmax", "argmin")
#: What follows a result whose type no longer matters.
_CONVERTED = re.compile(r"\s*\.astype\(")
_BEFORE_OPERAND = re.compile(r"(?<![(,*])(?<!, )[-+*/%]=?\s*\Z")
_AFTER_OPERAND = re.compile(r"[ \t]*[-+*/%]")
_DEEPEST = 6


class Use(NamedTuple):
    """A use that a change concerns."""

    node: ast.expr
    change: Behaviour
    symbol: Symbol
    written: str | None
    """What undoes the change, or None if it stays."""


def uses(editing: Editing) -> Iterator[Use]:
    """Yield the uses that concern a change with an `undo`, and edit those that the origin lists."""
    for written, nodes in editing.finder.mentions.items():
        name = editing.index.renamed(written)
        for change in (each for each in behaviours.concerning(name) if each.undo):
            undo = next(each for each in change.undo if each.of in ("", name))
            for node in nodes:
                use = _Use(editing, node, written, undo)
                if use.is_concerned(change):
                    is_wanted = editing.origin and change in editing.origin.undone
                    yield Use(node, change, Symbol(name), use.undone() if is_wanted else None)


def first_operand(editing: Editing, change: Behaviour) -> ast.AST | None:
    """Return the first call that a change concerns and whose result is used in arithmetic."""
    source, finder = editing.source, editing.finder
    nodes = (x for name in change.concerns for x in finder.mentions.get(name, ()))
    for call in filter(None, (finder.calls.get(id(node)) for node in nodes)):
        start = source.start(call)
        is_second = _BEFORE_OPERAND.search(source.text, source.line_start_at(start), start)
        if is_second or editing.follows(call, _AFTER_OPERAND):
            return call
    return None


class _Use:
    def __init__(self, editing: Editing, node: ast.expr, written: str, undo: Undo) -> None:
        self.editing, self.node, self.written, self.undo = editing, node, written, undo
        self.given: Invocation | None = editing.finder.invocation(node)
        signature = editing.index.signature(editing.index.renamed(written))
        self.bound = self.given.bound(signature) if self.given and signature else {}

    def is_concerned(self, change: Behaviour) -> bool:
        given, undo = self.given, self.undo
        is_excused = change.only_calls and change.only_calls.without in self.bound
        if is_excused or not behaviours.affects(change, given):
            return False
        if not given or not given.is_whole or not undo.parameters:
            return True
        if undo.needless_for == "floats":
            before = self.editing.source.text.endswith(
                "int(", 0, self.editing.source.start(given.node)
            )
            if self.editing.follows(given.node, _CONVERTED) or (
                before and self.editing.follows(given.node, re.compile(r"\)"))
            ):
                return False
        return bool(self._arguments())

    def _arguments(self) -> list[ast.expr]:
        """Return the arguments that may show the change."""
        assert self.given
        owner, wrapper = (
            self.editing.finder.owners[self.given.node],
            self.undo.wrap.partition("(")[0],
        )
        plainly = {"floats": self._is_float, "positions": self._is_position}.get(
            self.undo.needless_for
        )
        found = []
        for node in (self.bound[x] for x in self.undo.parameters if x in self.bound):
            is_wrapped = self._called(node) == wrapper or getattr(node, "value", 0) is None
            found += [] if is_wrapped or (plainly and plainly(node, owner, 0)) else [node]
        return found

    def _called(self, node: ast.AST) -> str | None:
        return self.editing.finder.resolved.get(getattr(node, "func", node))

    def _is_float(self, node: ast.AST | None, owner: Owner, depth: int) -> bool:
        def any_is(*nodes: ast.AST) -> bool:
            return any(self._is_float(each, owner, depth) for each in nodes)

        match node:
            case ast.Constant(value):
                return isinstance(value, float)
            case ast.BinOp(left, operator, right):
                return isinstance(operator, ast.Div) or any_is(left, right)
            case ast.UnaryOp(_, inner) | ast.Subscript(inner):
                return any_is(inner)
            case ast.Call(function, arguments, keywords):
                last, is_known = (
                    guards.last_name(function),
                    function in self.editing.finder.resolved,
                )
                types = [function, *(x.value for x in keywords if x.arg == "dtype")]
                types += arguments[:1] if last == "astype" else []
                if any(_FLOAT_TYPE.fullmatch(self.editing.source.text_of(x)) for x in types):
                    return True
                is_kept = _KEEPING_FLOATS.fullmatch(last) and any_is(*arguments)
                return is_known and bool(is_kept or _GIVING_FLOATS.fullmatch(last))
            case ast.Name() if depth < _DEEPEST:
                return self._is_float(*self.editing.variables.only(node, owner), depth + 1)
        return False

    def _is_position(self, node: ast.AST | None, owner: Owner, depth: int) -> bool:
        match node:
            case ast.Call(function):
                return guards.last_name(function) in _GIVING_POSITIONS
            case ast.Subscript(inner):
                return self._is_position(inner, owner, depth)
            case ast.Name() if depth < _DEEPEST:
                return self._is_position(*self.editing.variables.only(node, owner), depth + 1)
        return False

    def undone(self) -> str | None:
        """Make the edit and return what it writes, or None if this use cannot be edited."""
        editing, undo, node = self.editing, self.undo, self.node
        place = editing.place(node, self.written)
        try:
            editing.source.require_placed(node)
            if undo.rename:
                return self._renamed()
            if undo.helper:
                editing.put(
                    node, name := editing.imports.helper(templates.parse(undo.helper), place)
                )
                return f"the helper {name}"
            if undo.keyword and self.given and all(x.arg for x in self.given.node.keywords):
                calls.append(editing.source, self.given.node, undo.keyword)
                return undo.keyword
            return self._wrapped() if undo.wrap else None
        except CannotEdit:
            return None

    def _renamed(self) -> str | None:
        signature = self.editing.index.signature(self.undo.rename)
        if self.given and signature and self.given.misfit(signature):
            return None
        place = self.editing.place(self.node, self.written)
        self.editing.put(self.node, self.editing.imports.spell(self.undo.rename, place))
        return self.undo.rename

    def _wrapped(self) -> str | None:
        editing, source, given = self.editing, self.editing.source, self.given
        function, _, rest = self.undo.wrap.partition("(")
        is_passed = not given and self.undo.parameters == ("x",)
        if not is_passed and not (given and given.is_whole):
            return None
        spelled = editing.imports.spell(function, editing.place(self.node, self.written))
        before, after = f"{spelled}({rest}".split("{}")
        if is_passed:  # as in `jax.vmap(jnp.floor)`
            around = [(self.node, "(lambda x: ", f"({before}x{after}))")]
        else:
            around = [(each, before, after) for each in self._arguments()]
        for node, left, right in around:
            source.replace(source.start(node), source.start(node), left)
            source.replace(source.end(node), source.end(node), right)
        return self.undo.wrap.format("...")
