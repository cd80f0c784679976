"""Rewrites a syntax tree so that the value of each call and operator passes through our hooks.

`f(x)` becomes `callee(SITE, f)(x)`, and `a[i]` becomes `value(SITE, a[i])`. Each site is a
constant in the code, so the code still works when it is pickled and sent to another process.
"""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Iterator
from typing import Any

from . import alignment

#: The builtin name under which instrumented code finds the hooks.
HOOKS = "_jaxlock"
#: The hooks see the operands of these too, by the names of their nodes.
OPERATORS = {"Add": operator.add, "Sub": operator.sub, "Mult": operator.mul}
OPERATORS |= {"Div": operator.truediv, "Pow": operator.pow, "MatMult": operator.matmul}

Site = tuple[str, str, int, str, bool]
"""An expression: its identity on both sides, its file, line and source, and if it was edited."""

_OPERATIONS = (ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript, ast.AugAssign)
#: Nothing in these is evaluated as an ordinary expression.
_NOT_EVALUATED = ("annotation", "returns", "pattern", "type_params")
#: Numba compiles a function's bytecode, and would not know our hooks.
_READS_BYTECODE = re.compile(r"\b(numba|nb|njit|guvectorize)\b")
_LONGEST_SOURCE = 100


def instrumented(source: str, file: str, original: str | None = None) -> ast.Module:
    """Return the instrumented tree. With an `original`, each site is that of its old self there."""
    tree = ast.parse(source)
    old_tree = tree if original is None else ast.parse(original)
    lines = (source if original is None else original).encode().splitlines()
    numbers = {node: number for number, node in enumerate(_operations(old_tree))}
    pairs = {x: x for x in numbers} if original is None else alignment.aligned(old_tree, tree)
    sites: dict[ast.AST, Site] = {}
    for node in _operations(tree):
        if (old := pairs.get(node)) in numbers:
            is_edited = old is not node and ast.dump(old) != ast.dump(node)
            sites[node] = (f"{file}#{numbers[old]}", file, _line(old), _text(old, lines), is_edited)
    _Rewriter(sites).rewrite(tree)
    return ast.fix_missing_locations(tree)


def _operations(tree: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes that may compute an array, in an order that every Python agrees on."""
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        decorators = getattr(node, "decorator_list", ())
        if type(node).__name__ == "TypeAlias" or any(
            _READS_BYTECODE.search(ast.unparse(each)) for each in decorators
        ):
            continue
        if _is_operation(node):
            yield node
        for name, value in ast.iter_fields(node):
            if name not in _NOT_EVALUATED:
                children = value if isinstance(value, list) else [value]
                waiting += (each for each in children if isinstance(each, ast.AST))


def _is_operation(node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript):
        return isinstance(node.ctx, ast.Load)
    if isinstance(node, ast.UnaryOp):
        return not isinstance(node.op, ast.Not) and not isinstance(node.operand, ast.Constant)
    if isinstance(node, ast.AugAssign):
        # The target is read again afterwards, so reading it must have no effect.
        effects = ast.Call, ast.NamedExpr, ast.Await, ast.Yield, ast.YieldFrom
        return not any(isinstance(each, effects) for each in ast.walk(node.target))
    return isinstance(node, _OPERATIONS)


def _line(node: Any) -> int:
    """Return the line that a traceback shows, which for a method is that of its name."""
    is_method = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    return int(node.func.end_lineno if is_method else node.lineno)


def _text(node: Any, lines: list[bytes]) -> str:
    own = lines[node.lineno - 1 : node.end_lineno][:10] or [b""]
    if node.end_lineno - node.lineno < len(own):
        own[-1] = own[-1][: node.end_col_offset]
    own[0] = own[0][node.col_offset :]
    text = " ".join(b" ".join(own)[: 10 * _LONGEST_SOURCE].decode(errors="ignore").split())
    return text if len(text) <= _LONGEST_SOURCE else f"{text[: _LONGEST_SOURCE - 3]}..."


class _Rewriter:
    def __init__(self, sites: dict[ast.AST, Site]) -> None:
        self.sites = sites
        self.targets = {x: ast.unparse(x.target) for x in sites if isinstance(x, ast.AugAssign)}

    def rewrite(self, tree: ast.AST) -> None:
        for parent in reversed([*ast.walk(tree)]):  # children come before their parents
            for name, value in ast.iter_fields(parent):
                if isinstance(value, list):
                    value[:] = [new for each in value for new in self.replacements(each)]
                elif isinstance(value, ast.expr):
                    setattr(parent, name, *self.replacements(value))

    def replacements(self, node: Any) -> list[Any]:
        if not isinstance(node, ast.AST) or node not in self.sites:
            return [node]
        if isinstance(node, ast.Call):
            node.func = self.hook("callee", node, node.func)
            return [node]
        if isinstance(node, ast.AugAssign):
            target = self.targets[node]
            again: Any = ast.parse(f"if {HOOKS}.is_array({target}): {target} = {target}").body[0]
            again.body[0].value = self.hook("value", node, again.body[0].value)
            for each in ast.walk(again):
                ast.copy_location(each, node)
            return [node, again]
        if isinstance(node, ast.BinOp) and (name := type(node.op).__name__) in OPERATORS:
            return [self.hook("operate", node, ast.Constant(name), node.left, node.right)]
        return [self.hook("value", node, node)]

    def hook(self, name: str, node: ast.AST, *arguments: Any) -> ast.Call:
        site: Any = self.sites[node]
        function = ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())
        return ast.copy_location(ast.Call(function, [ast.Constant(site), *arguments], []), node)
