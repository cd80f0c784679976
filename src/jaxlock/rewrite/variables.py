"""What the variables of one source text are given, wherever in their scope that happens."""

import ast
import bisect
import functools
import re
from collections.abc import Iterator
from typing import Any

from jaxlock.api.expressions import parameters
from jaxlock.api.values import Definition
from jaxlock.rewrite.source import Source

Owner = Definition
"""The module, class or function that some code is in."""
Given = tuple[ast.AST | None, Owner]
"""A value or a definition, and where it is written. None stands for one that cannot be seen."""

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


class Variables:
    def __init__(self, source: Source) -> None:
        self.text, self.tree = source.text, source.tree
        self._scopes: dict[ast.AST, dict[str, list[ast.AST | None]]] = {}

    def given(self, node: ast.AST, owner: Owner) -> list[Given]:
        """Return all that statements give to a variable or to a `self.name`.

        It is empty for any other expression. Ask `is_hidden` before you rely on it.
        """
        if isinstance(node, ast.Name):
            around: Owner | None = owner
            while around:
                is_visible = around is owner or not isinstance(around.node, ast.ClassDef)
                if is_visible and (found := self._scope(around.node).get(node.id)):
                    return [(each, around) for each in found]
                around = around.parent
        elif name := _on_self(node):
            kind: Owner | None = owner
            while kind and not isinstance(kind.node, ast.ClassDef):
                kind = kind.parent
            return [*self._members(kind, name)] if kind else []
        return []

    def only(self, node: ast.AST, owner: Owner) -> Given:
        """Return what a variable is given, if that is one thing."""
        found = self.given(node, owner)
        is_sure = len(found) == 1 and found[0][0] and not self.is_hidden(node, owner)
        return found[0] if is_sure else (None, owner)

    def is_hidden(self, name: ast.AST, owner: Owner) -> bool:
        """Whether a `:=`, or a lambda or a comprehension around a name, may bind it."""
        if not isinstance(name, ast.Name):
            return False
        body = self.tree.body
        top = bisect.bisect_left(body, name.lineno, key=lambda each: each.end_lineno or 0)
        waiting: list[Any] = [owner.node] if owner.node else body[top : top + 1]
        for node in waiting:
            own = [x.arg for x in parameters(node.args)] if isinstance(node, ast.Lambda) else []
            loops = getattr(node, "generators", ())
            own += (variable for each in loops for variable, _ in _bound(each.target, None))
            if name.id in own and name in ast.walk(node):
                return True
            waiting += (x for x in ast.iter_child_nodes(node) if _reaches(x, name.lineno))
        return name.id in self._walrus_targets

    @functools.cached_property
    def _walrus_targets(self) -> set[str]:
        starts = (each.start() for each in re.finditer(":=", self.text))
        return {
            x for at in starts for x in re.findall(r"\w+", self.text[max(at - 80, 0) : at])[-1:]
        }

    def _members(self, kind: Owner, name: str) -> Iterator[Given]:
        body: Any = getattr(kind.node, "body", ())
        yield from ((x, kind) for x in self._scope(kind.node).get(name[len("self.") :], ()))
        for method in (each for each in body if isinstance(each, FUNCTIONS)):
            yield from ((x, Owner(method, kind)) for x in self._scope(method).get(name, ()))

    def _scope(self, node: Any) -> dict[str, list[ast.AST | None]]:
        node = node or self.tree
        if node not in self._scopes:
            found = self._scopes[node] = {}
            for name, value in _assignments(node):
                found.setdefault(name, []).append(value)
        return self._scopes[node]


def _reaches(node: Any, line: int) -> bool:
    first = (getattr(node, "decorator_list", None) or [node])[0]
    return bool(getattr(first, "lineno", line) <= line <= getattr(node, "end_lineno", line))


def _on_self(node: ast.AST) -> str | None:
    is_member = isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self"
    return f"self.{node.attr}" if isinstance(node, ast.Attribute) and is_member else None


def _assignments(scope: Any) -> Iterator[tuple[str, ast.AST | None]]:
    if isinstance(scope, FUNCTIONS):
        yield from ((each.arg, None) for each in parameters(scope.args))
    waiting = [*scope.body]
    for node in waiting:
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            yield node.name, node
            continue
        if isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                yield from _bound(target, node.value)
        elif isinstance(node, ast.For):
            yield from _bound(*_item(node.target, node.iter))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from ((x.asname or x.name, None) for x in node.names)
        elif isinstance(node, ast.AugAssign | ast.AsyncFor):
            yield from _bound(node.target, None)
        for item in getattr(node, "items", ()):
            yield from _bound(item.optional_vars, None)
        for name in _BLOCKS:
            waiting += getattr(node, name, ())


def _item(target: ast.expr, items: ast.expr) -> tuple[ast.expr, ast.expr]:
    """Return a loop's variables, and their values as subscripts of what it goes over."""

    def one_of(each: ast.expr) -> ast.expr:
        return ast.Subscript(each, ast.Constant(0), ast.Load())

    match items:
        case ast.Call(ast.Name("enumerate"), [inner]):
            return target, ast.Tuple([ast.Constant(0), one_of(inner)], ast.Load())
        case ast.Call(ast.Name("zip"), inner_lists):
            return target, ast.Tuple([*map(one_of, inner_lists)], ast.Load())
    return target, one_of(items)


def _bound(target: Any, value: ast.expr | None) -> Iterator[tuple[str, ast.AST | None]]:
    if isinstance(target, ast.Tuple | ast.List):
        values = getattr(value, "elts", ())
        values = values if len(values) == len(target.elts) else [None] * len(target.elts)
        for pair in zip(target.elts, values, strict=True):
            yield from _bound(*pair)
    elif isinstance(target, ast.Starred):
        yield from _bound(target.value, None)
    elif name := getattr(target, "id", None) or _on_self(target):
        yield name, value
