"""Finds the uses of JAX in one source file, each with the releases on which it can be reached."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from jaxlock.api import guards, syntax
from jaxlock.api.bindings import Import, bindings
from jaxlock.api.expressions import IMPORT, OF_A_VERSION, Context, Expressions, Use, parameters
from jaxlock.api.guards import Scope, Truth
from jaxlock.api.index import Index

_ROOTS = ("jax", "jaxlib")
_TRY: tuple[type[ast.Try], ...] = (ast.Try, getattr(ast, "TryStar", ast.Try))


def scan(
    source: str | bytes, index: Index, file: str = "<source>", roots: Sequence[str] = _ROOTS
) -> list[Use]:
    """Return the uses of the packages `roots` in a source, or raise SyntaxError."""
    if (roots[0].encode() not in source) if isinstance(source, bytes) else (roots[0] not in source):
        return []
    return scan_tree(syntax.parse(source, file), index, file, roots)


def scan_tree(
    tree: ast.Module, index: Index, file: str, roots: Sequence[str] = _ROOTS
) -> list[Use]:
    scanner = Scanner(index, file, roots)
    scanner.module(tree)
    return sorted(scanner.uses, key=lambda use: use.line)


class Scanner(Expressions):
    def __init__(self, index: Index, file: str, roots: Sequence[str]) -> None:
        super().__init__(index, file)
        self.roots = roots
        self.functions: list[tuple[ast.FunctionDef | ast.AsyncFunctionDef, Scope, Context]] = []
        self.annotations_run = True
        self.classes: list[Scope] = []

    def module(self, tree: ast.Module) -> None:
        """Scan a whole file, or raise SyntaxError if its tree is too deep to follow."""
        try:
            self.block(tree.body, {}, Context(self.index.every, True))
            # A function runs after the code around it, so it sees the names as they end up.
            for function, outer, context in self.functions:
                own = {each.arg for each in parameters(function.args)}
                self.block(function.body, {k: v for k, v in outer.items() if k not in own}, context)
        except RecursionError:
            raise SyntaxError(syntax.TOO_DEEP) from None

    def block(self, body: Iterable[ast.stmt], scope: Scope, context: Context) -> int:
        """Scan a block, and return the releases on which control can reach its end."""
        for node in body:
            if isinstance(node, ast.Expr):
                self.walk([node.value], scope, context)
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                self.assign(node, scope, context)
            elif isinstance(node, ast.If):
                context = context.where(self.branch(node, scope, context))
            elif isinstance(node, ast.Return | ast.Raise | ast.Continue | ast.Break):
                self.walk([node], scope, context)
                return 0
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                self.define(node, scope, context)
            elif isinstance(node, Import):
                self.imports(node, scope, context)
            elif isinstance(node, _TRY):
                context = context.where(self.attempt(node, scope, context))
            elif type(node).__name__ == "TypeAlias":  # whose value is not evaluated until asked for
                self.annotations([*ast.iter_child_nodes(node)], scope, context, run=False)
            else:
                self.compound(node, scope, context)
        return context.reached

    def compound(self, node: ast.stmt, scope: Scope, context: Context) -> None:
        bodies = ("body", "orelse", "cases")
        heads = [value for name, value in ast.iter_fields(node) if name not in bodies]
        self.walk(heads, scope, context)
        before, items = self.raising, getattr(node, "items", ())
        for target in (getattr(node, "target", None), *(item.optional_vars for item in items)):
            self.unbind(target, scope, context)
        for call in (item.context_expr for item in items):
            if isinstance(call, ast.Call) and guards.last_name(call.func) in ("suppress", "raises"):
                caught = context.caught.union(map(guards.last_name, call.args))
                context = replace(context, caught=caught)
        for body in filter(None, (getattr(node, name, None) for name in bodies)):
            for each in [body] if isinstance(body[0], ast.stmt) else (x.body for x in body):
                self.block(each, scope, context.where(-1, bool(items)))
        self.raising = before if items else self.raising

    def branch(self, node: ast.If, scope: Scope, context: Context) -> int:
        self.walk([node.test], scope, context)
        truth = guards.truth(node.test, scope, self.index)
        certain = not truth.yes & truth.no
        undecided = context.reached & ~(truth.yes | truth.no)
        after = self.block(node.body, scope, context.where(truth.yes, certain))
        after |= self.block(node.orelse, scope, context.where(truth.no, certain))
        leaves = any(
            isinstance(x[-1], ast.Return | ast.Continue) for x in (node.body, node.orelse) if x
        )
        return after if leaves else after | undecided

    def caught_by(self, node: ast.Try, scope: Scope) -> set[str]:
        kinds = (k for x in node.handlers for k in getattr(x.type, "elts", [x.type]))
        return {*map(guards.last_name, kinds)}

    def attempt(self, node: ast.Try, scope: Scope, context: Context) -> int:
        inside = replace(context, caught=context.caught | self.caught_by(node, scope))
        before, self.raising = self.raising, 0
        self.block(node.body, scope, inside.where(~before))
        raised, self.raising = self.raising, before
        after = self.block(node.orelse, scope, context.where(~raised))
        for handler in node.handlers:
            kinds = map(guards.last_name, getattr(handler.type, "elts", [handler.type]))
            if OF_A_VERSION.isdisjoint(kinds):
                after |= self.block(handler.body, scope, context.where(-1, False)) & raised
                continue
            # It may be a fallback for another release. What else raises, the source does not show.
            after |= self.block(handler.body, scope, context.where(raised, len(node.handlers) == 1))
        self.block(node.finalbody, scope, context)
        return after

    def imports(self, node: Import, scope: Scope, context: Context) -> None:
        is_from = isinstance(node, ast.ImportFrom)
        for _, alias, name, bound, full in bindings(node):
            if full.partition(".")[0] not in self.roots:
                self.annotations_run &= full != "__future__.annotations"
                self.bind(name, (), scope, context.reached)
                continue
            symbol = module = self.index.module(full.rpartition(".")[0] if is_from else full)
            if is_from and alias.name != "*":
                found = self.index.name(full)
                has, lacks = found.has & ~module.lacks, found.lacks | module.lacks
                symbol = replace(found, has=has, lacks=lacks, parent=module)
            self.use(symbol, alias, context, IMPORT)
            where = self.goes_on(symbol) if bound == full else -1
            self.bind(name, ((bound, where),), scope, context.reached)

    def define(self, node: Any, scope: Scope, context: Context) -> None:
        self.walk(node.decorator_list, scope, context)
        self.annotations(getattr(node, "type_params", []), scope, context, run=False)
        if isinstance(node, ast.ClassDef):
            self.walk([node.bases, node.keywords], scope, context)
            self.classes.append(scope)
            self.block(node.body, dict(scope), context)
            self.classes.pop()
        else:
            self.walk([node.args.defaults, node.args.kw_defaults], scope, context)
            noted = [node.returns, *(each.annotation for each in parameters(node.args))]
            self.annotations(noted, scope, context, self.annotations_run)
            called = Context(context.reached & ~self.raising, False)
            self.functions.append((node, self.classes[0] if self.classes else scope, called))
        self.bind(node.name, (), scope, context.reached)

    def annotations(self, nodes: list[Any], scope: Scope, context: Context, run: bool) -> None:
        if run:
            self.walk(nodes, scope, context)

    def assign(self, node: ast.Assign | ast.AnnAssign, scope: Scope, context: Context) -> None:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if isinstance(node, ast.AnnAssign):
            run = self.annotations_run and context.at_import
            self.annotations([node.annotation], scope, context, run)
        if not (value := node.value):
            return
        self.walk([value], scope, context)
        for target in targets:
            if isinstance(target, ast.Name):
                self.remember(target.id, value, scope, context)
            elif isinstance(target, ast.Attribute):
                self.walk([target.value], scope, context)
                self.patched.update(f"{name}." for name, _ in guards.paths(target, scope))
            elif isinstance(target, ast.Subscript):
                self.walk([target], scope, context)
            else:
                self.unbind(target, scope, context)

    def remember(self, name: str, value: ast.expr, scope: Scope, context: Context) -> None:
        """Note if a variable stands for a part of JAX, its version, or a test of either."""
        old, every = scope.get(name), self.index.every
        if isinstance(value, ast.Constant) and isinstance(value.value, bool | None):
            if isinstance(old, Truth) or (context.at_import and not old):
                reached = context.reached & ~self.raising
                kept = old if isinstance(old, Truth) else Truth(0, 0)
                yes, no = (reached, 0) if value.value else (0, reached)
                scope[name] = Truth(kept.yes & ~reached | yes, kept.no & ~reached | no)
                return
        elif ("ver" in name.lower()) and (version := guards.version(value, scope)):
            scope[name] = version
            return
        elif isinstance(value, ast.Compare | ast.BoolOp | ast.UnaryOp) or (
            isinstance(value, ast.Call) and guards.last_name(value.func) in ("hasattr", "getattr")
        ):
            truth = guards.truth(value, scope, self.index)
            if truth != Truth(every, every):
                scope[name] = truth
                return
        if (paths := guards.paths(value, scope)) or old:
            self.bind(name, paths, scope, context.reached)
        if name not in scope and guards.is_returned(value, scope):
            scope[name] = guards.Returned()
