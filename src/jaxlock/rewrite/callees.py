"""Finds the calls of a library's functions, classes and methods, also through variables."""

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from jaxlock.api import callables
from jaxlock.rewrite import calls
from jaxlock.rewrite.calls import Invocation
from jaxlock.rewrite.editing import Editing
from jaxlock.rewrite.variables import Owner

#: These return a class that is built and called like the one that they are given.
_LIFTING = {f"flax.linen.{x}" for x in ("scan", "vmap", "remat", "checkpoint", "jit", "remat_scan")}
#: These methods of a Flax module pass on to `__call__` all but their first argument and these.
_APPLYING = ("apply", "init", "init_with_output")
_OF_APPLY = frozenset({"rngs", "mutable", "capture_intermediates"})
_DEEPEST = 6


class Callee(NamedTuple):
    name: str
    is_instance: bool = False
    has_arguments: bool = False
    """Whether a `partial` has given it some already."""


class LibraryCall(NamedTuple):
    name: str
    """For a method, with its class."""
    given: Invocation
    is_direct: bool
    """Whether the call spells that name itself."""


def library_calls(editing: Editing, has_changed: Callable[[str], bool]) -> Iterator[LibraryCall]:
    """Yield the calls of the names whose parameters have changed."""
    finder, classes = editing.finder, set[str]()
    for written, nodes in finder.mentions.items():
        if written.partition(".")[0] not in callables.BY_MODULE:
            continue
        name = editing.index.renamed(written)
        if has_changed(name):
            given = filter(None, map(finder.invocation, nodes))
            yield from (LibraryCall(name, each, True) for each in given)
        is_passed_on = has_changed(name) and any(id(x) not in finder.calls for x in nodes)
        if is_passed_on or any(has_changed(f"{name}.{x}") for x in callables.methods(name)):
            classes.add(written)
    resolver = _Resolver(editing, classes)
    for call, owner in finder.owners.items() if classes else ():
        if call.func not in finder.resolved:
            yield from (x for x in resolver.calls(call, owner) if has_changed(x.name))


class _Resolver:
    def __init__(self, editing: Editing, followed: set[str]) -> None:
        self.editing, self.resolved, self.followed = editing, editing.finder.resolved, followed

    def calls(self, call: ast.Call, owner: Owner) -> Iterator[LibraryCall]:
        given, function = Invocation(call), call.func
        if calls.is_partial(call):
            given, function = Invocation(call, 1, True), call.args[0]
            if function in self.resolved:
                return
        if callee := self.of(function, owner):
            name = f"{callee.name}.__call__" if callee.is_instance else callee.name
            yield LibraryCall(
                name, given._replace(is_partial=given.is_partial or callee.has_arguments), False
            )
        elif isinstance(function, ast.Attribute) and (callee := self.of(function.value, owner)):
            is_applied = callee.name.startswith("flax.") and function.attr in _APPLYING
            if not is_applied:
                yield LibraryCall(f"{callee.name}.{function.attr}", given, False)
            elif "method" not in given.keywords:
                given = given._replace(skipped=given.skipped + 1, not_passed=_OF_APPLY)
                yield LibraryCall(f"{callee.name}.__call__", given, False)

    def of(self, node: ast.AST | None, owner: Owner, depth: int = 0) -> Callee | None:
        """Return what an expression is or, for a collection, what its items are."""
        if node is None or depth > _DEEPEST:
            return None
        if name := self.resolved.get(node):
            return Callee(self.editing.index.renamed(name)) if name in self.followed else None
        if isinstance(node, ast.Call):
            return self._returned(node, owner, depth + 1)
        if isinstance(node, ast.Name | ast.Attribute):
            given = self.editing.variables.given(node, owner)
            values = [(x, where) for x, where in given if not isinstance(x, ast.Constant)]
        else:
            values = [(each, owner) for each in _parts(node)]
        found = (self.of(value, where, depth + 1) for value, where in values)
        first = next(found, None)
        is_sure = first and all(each == first for each in found)
        return first if is_sure and not self.editing.variables.is_hidden(node, owner) else None

    def _returned(self, call: ast.Call, owner: Owner, depth: int) -> Callee | None:
        if call.args and self.resolved.get(call.func) in _LIFTING:
            return self.of(call.args[0], owner, depth)
        if calls.is_partial(call):
            inner = self.of(call.args[0], owner, depth)
            # Arguments that it binds by position would shift those of the later call.
            return inner._replace(has_arguments=True) if inner and not call.args[1:] else None
        kind = self.of(call.func, owner, depth)
        is_class = kind and not kind.is_instance and callables.methods(kind.name)
        return Callee(kind.name, is_instance=True) if kind and is_class else None


def _parts(node: ast.AST) -> list[ast.expr]:
    """Return the expressions that an expression chooses from, or is a collection of."""
    match node:
        case ast.Subscript(value) | ast.ListComp(value) | ast.DictComp(_, value):
            return [value]
        case ast.List(items) | ast.Tuple(items) | ast.Dict(_, items):
            return [*items]
        case ast.IfExp(_, one, other):
            return [each for each in (one, other) if not isinstance(each, ast.Constant)]
    return []
