"""Finds the syntax node of each use that fails on the new line, or whose behaviour changes."""

import ast
import functools
from typing import Any, NamedTuple

from jaxlock.api import Symbol, guards
from jaxlock.api.bindings import Import
from jaxlock.api.expressions import ANY_ERROR, ATTRIBUTE, Context
from jaxlock.api.scanner import Scanner
from jaxlock.api.statements import is_fallback
from jaxlock.api.values import Scope
from jaxlock.measured import changes
from jaxlock.measured.changes import Behaviour
from jaxlock.rewrite import behaviours
from jaxlock.rewrite.calls import Invocation, is_partial
from jaxlock.rewrite.line_index import PACKAGES, LineIndex
from jaxlock.rewrite.variables import Owner


class Site(NamedTuple):
    node: Any
    """A name or attribute, one alias of an import, or a call."""
    symbol: Symbol
    name: str
    """For a name or attribute, all of it, as the library spells it."""
    runs: bool = True
    """False in an annotation that Python never evaluates."""


class Finder(Scanner):
    index: LineIndex

    def __init__(self, index: LineIndex) -> None:
        super().__init__(index, "", [*PACKAGES])
        self.sites: list[Site] = []
        self.guarded: list[Site] = []
        """The names that the line lacks, where a guard may keep them from running."""
        self.import_statements: list[Import] = []
        self.calls: dict[int, ast.Call] = {}
        """By the id of its function's node, each call."""
        self.partials: dict[ast.expr, ast.Call] = {}
        """By its first argument, each call of `partial`."""
        self.owners: dict[ast.Call, Owner] = {}
        self.decorated: dict[ast.expr, ast.stmt] = {}
        """By each decorator, what it is applied to."""
        self.bases: set[ast.expr] = set()
        self.mentions: dict[str, list[ast.expr]] = {}
        """The nodes of every name of a library that runs on the line, whether it fails or not."""
        self.affected: dict[Behaviour, ast.expr | ast.stmt] = {}
        """The first use that each change of behaviour concerns. `undoing` judges the others."""
        self.method_calls: list[tuple[ast.Call, Behaviour]] = []
        """The calls that a change affects if their object is an array, such as `x.device()`."""
        self._evaluated = True

    @functools.cached_property
    def resolved(self) -> dict[ast.AST, str]:
        """The name that each of the `mentions` stands for, once the scan has ended."""
        return {node: name for name, nodes in self.mentions.items() for node in nodes}

    def invocation(self, function: ast.expr) -> Invocation | None:
        """Return the call or the `partial` that gives arguments to an expression."""
        if call := self.calls.get(id(function)):
            return Invocation(call)
        return Invocation(self.partials[function], 1, True) if function in self.partials else None

    def goes_on(self, symbol: Symbol) -> int:
        """Return every release, since the code after a failing import must be rewritten too."""
        return self.index.every

    def caught_by(self, node: ast.Try, scope: Scope) -> set[str]:
        """Return the errors that a `try` catches.

        A handler for every error counts only if the body is a probe or the handler has a fallback.
        """
        caught = super().caught_by(node, scope)
        is_plain = not caught & ANY_ERROR or is_fallback(node, scope)
        return caught if is_plain else caught - ANY_ERROR

    def use(self, symbol: Symbol, node: Any, context: Context, errors: set[str]) -> None:
        if not self._runs(symbol, context, errors) or not self.index.fails(symbol):
            return
        function = symbol.parent if isinstance(node, ast.Call) else None
        if not function or not self.index.fails(function):  # which is a site of its own
            self.sites.append(Site(node, symbol, symbol.name, self._evaluated))

    def _runs(self, symbol: Symbol, context: Context, errors: set[str]) -> bool:
        return bool(self.reach(symbol, context, errors) & self.index.release_bit)

    def attribute(self, name: str, node: Any, context: Context) -> None:
        symbol = self.index.known(name)
        if runs := self._runs(symbol, context, ATTRIBUTE):
            self.mentions.setdefault(name, []).append(node)
            for each in behaviours.concerning(name):
                first = self.affected.get(each)
                is_first = not first or node.lineno < first.lineno
                if is_first and not each.undo and behaviours.affects(each, self.invocation(node)):
                    self.affected[each] = node
        if symbol.lacks & self.index.release_bit:
            (self.sites if runs else self.guarded).append(Site(node, symbol, name, self._evaluated))

    def variable(self, node: ast.Name, scope: Scope, context: Context) -> None:
        if isinstance(node.ctx, ast.Load):
            for name, where in guards.paths(node, scope):
                self.attribute(name, node, Context(context.reached & where, context.at_import))

    def annotations(self, nodes: list[Any], scope: Scope, context: Context, run: bool) -> None:
        self._evaluated = run
        self.walk(nodes, scope, context)
        self._evaluated = True

    def imports(self, node: Import, scope: Scope, context: Context) -> None:
        self.import_statements.append(node)
        super().imports(node, scope, context)
        # What a star brings is not followed, so the module stands for all of it.
        if isinstance(node, ast.ImportFrom) and node.names[0].name == "*" and not node.level:
            drawing = behaviours.concerning(
                "jax.random" if node.module == "jax" else str(node.module)
            )
            for each in (each for each in drawing if each.changes_every_draw):
                self.affected.setdefault(each, node)

    def define(self, node: Any, scope: Scope, context: Context) -> None:
        self.decorated.update(dict.fromkeys(node.decorator_list, node))
        self.bases.update(getattr(node, "bases", ()))
        super().define(node, scope, context)

    def call(self, node: ast.Call, scope: Scope, context: Context) -> None:
        super().call(node, scope, context)
        self.calls[id(node.func)], self.owners[node] = node, self.owner
        if is_partial(node):
            self.partials[node.args[0]] = node
        change = changes.array_methods().get(getattr(node.func, "attr", ""))
        if change and not (node.args or node.keywords or guards.paths(node.func, scope)):
            runs = context.reached & self.index.release_bit and not context.caught
            self.method_calls += [(node, change)] if runs else []
